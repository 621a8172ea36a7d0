"""A project of 400 small models, in 20 chains from 20 sources."""

import json
import os
import sys
from pathlib import Path

from dq_assets_tests.bench.measure import measure
from dq_assets_tests.bench.nights import DQ, report

SOURCES = DEPTH = 20


def many_models(folder: Path, repeat: int) -> None:
    def write(path: str, text: str) -> None:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        os.utime(folder / path, (1e9, 1e9))

    write("dq.yaml", "name: many\ntimezone: UTC\nowners: {data-team: {}}")
    for chain in range(SOURCES):
        write(f"sources/s{chain}.yaml", f"files: landing/s{chain}/*\ncolumns: {{id: text, n: integer}}\nkey: [id]")
        write(f"landing/s{chain}/0.csv", "id,n\na,1\n")
        for step in range(DEPTH):
            parent = f"silver.m{chain}_{step - 1}" if step else f"silver.s{chain}"
            grain = f"grain: {{key: [id], keeps: {parent}, conserve: [n]}}"
            write(f"models/silver/m{chain}_{step}.sql", f"select id, n, n + {step} as more from {parent}")
            write(f"models/silver/m{chain}_{step}.yaml", f"{grain}\nchecks: [{{name: positive, rule: n > 0}}]")

    report("400 models: dq validate", [measure(*DQ, "validate", "--project", folder) for _ in range(repeat)])
    load = (
        sys.executable,
        "-c",
        "from dq_assets.definitions import defs; defs.get_repository_def().load_all_definitions()",
    )
    report("400 models: load in Dagster", [measure(*load, DQ_PROJECT=str(folder)) for _ in range(repeat)])
    measure(*DQ, "run", "--project", folder)
    runs = []
    for change in range(1, repeat + 1):
        write(f"landing/s0/{change}.csv", f"id,n\nb,{change}\n")
        runs.append(measure(*DQ, "run", "--json", "--project", folder))
        built = [table["table"] for table in json.loads(runs[-1].output)["tables"] if table["status"] == "published"]
        if built != ["bronze.s0", "silver.s0", *(f"silver.m0_{step}" for step in range(DEPTH))]:
            sys.exit(f"one changed source built {built}")
    report("400 models: one source changed", runs)
