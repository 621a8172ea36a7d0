"""The code location: the project that DQ_PROJECT names, or else a working copy of the bundled example."""

import os

from dq_assets.core.garbage import loading_for_good

with loading_for_good():
    from dq_assets.example.copies import working_copy
    from dq_assets.orchestration.location import build_definitions

    defs = build_definitions(os.environ.get("DQ_PROJECT") or working_copy())
