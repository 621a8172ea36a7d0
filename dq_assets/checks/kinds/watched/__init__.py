"""The automatic checks that judge a watched table in another way than a table that dq builds."""
