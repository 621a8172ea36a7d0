"""Other people's databases, in which dq measures tables where they are."""
