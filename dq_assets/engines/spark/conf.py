"""Spark's settings, as far as dq has a say in them."""

from collections.abc import Mapping

FIXED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.allowHashOnMapType": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.variable.substitute": "false",  # Or ${...} in a user's text would be filled in.
}
"""Results depend on these, as they do on the time zone, which is the project's."""

DEFAULTS = {
    "spark.sql.analyzer.maxIterations": "1000",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}


def check(master: str | None, remote: str | None, conf: Mapping[str, str]) -> None:
    """Raises ValueError. No message repeats a value, since any of them may hold a secret."""
    if bool(master) == bool(remote):
        raise ValueError("give either `master`, such as local[*] or spark://host:7077, or `remote` for Spark Connect")
    if remote and not remote.startswith("sc://"):
        raise ValueError("`remote` is a Spark Connect address, such as sc://host:15002")
    for key, value in conf.items():
        if key in ("spark.master", "spark.remote"):
            raise ValueError(f"write `{key.removeprefix('spark.')}` beside `conf`, in place of {key}")
        if key == "spark.sql.session.timeZone":
            raise ValueError(f"{key} is always the project's `timezone`")
        if key in FIXED and FIXED[key].lower() != value.lower():
            raise ValueError(f"{key} must stay {FIXED[key]}, or Spark's results would differ from DuckDB's")
