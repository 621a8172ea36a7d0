"""Replay a Delta log action by action, as Spark does, and hold it to the protocol's rules. It uses no Delta library."""

import json
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import duckdb


def replay(log: Path) -> set[str]:
    """The files of its last version."""
    commits = sorted(log.glob("*.json"))
    numbers = [int(commit.stem) for commit in commits]
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) if numbers else True, f"{log} has a gap"
    live, transactions = set(), {}
    if numbers and numbers[0]:
        checkpoint = log / f"{numbers[0]:020}.checkpoint.parquet"
        live = {
            path for (path,) in duckdb.execute('select "add".path from read_parquet(?)', [str(checkpoint)]).fetchall()
        }
        live, commits = live - {None}, commits[1:]
    for commit in commits:
        actions = [next(iter(json.loads(line).items())) for line in commit.read_text().splitlines()]
        kinds = Counter(kind for kind, _ in actions)
        paths = Counter(action["path"] for kind, action in actions if kind in ("add", "remove"))
        assert max(paths.values(), default=1) == 1, f"{commit} has two actions on one path"
        assert kinds["metaData"] <= 1 >= kinds["protocol"], commit
        assert int(commit.stem) or kinds["metaData"] == kinds["protocol"] == 1, commit
        for kind, action in actions:
            if kind == "add":
                assert {"size", "modificationTime", "dataChange", "partitionValues"} <= action.keys(), commit
                live.add(action["path"])
            elif kind == "remove":
                assert action["path"] in live, f"{commit} removes a file that is not there"
                live.remove(action["path"])
            elif kind == "txn":
                assert action["version"] >= transactions.get(action["appId"], 0), commit
                transactions[action["appId"]] = action["version"]
    return set(map(unquote, live))
