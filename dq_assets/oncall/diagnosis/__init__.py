"""Why a check failed, as far as the records can tell. Nothing here changes anything."""
