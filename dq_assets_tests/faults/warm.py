"""Imported once by the server that children are forked from, so that no child pays for a run's imports."""

import gc
from importlib import import_module

from dq_assets.channels.base import channel_kinds
from dq_assets.checks.registry import declared_kinds
from dq_assets.cli.main import application

_LIBRARIES = "pytest duckdb deltalake filelock jinja2"
_OWN = (
    "app.commands.run project.loading ingest.loading ingest.formats.delimited engines.duck pipeline.delta_target"
    " maintenance.retention verification.session"
)

for module in [*_LIBRARIES.split(), *(f"dq_assets.{own}" for own in _OWN.split())]:
    import_module(module)
application(["run", "rollback"])
channel_kinds()
declared_kinds()
gc.freeze()  # Or each child's first collection would copy every page.
