"""Someone else's table, which dq measures where it is and cannot hold."""

from dq_assets.core.names import Traits

TRAITS = Traits(is_fed_from_outside=True, changes_unseen=True, is_never_gated=True, has_settings_files=True)
