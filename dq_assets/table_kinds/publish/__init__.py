"""A schema in a database, to which dq copies the tables that it serves."""

from dq_assets.core.names import Traits

TRAITS = Traits(is_copy=True, has_days=False)
