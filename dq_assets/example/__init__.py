"""An ordinary project, a script that plays its senders, and the code that copies both out of the package."""
