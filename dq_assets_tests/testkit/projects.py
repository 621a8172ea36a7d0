"""A project with no data, for tests of its code; and a way to see that a command left a warehouse alone."""

from dq_assets.project.project import Project
from dq_assets.testkit.suite import open_suite

ORDERS = """
columns:
  id: text
  ordered_at: timestamp
  customer: text
  sku: text
  net: decimal(12,2)
key: [id]
event_time: ordered_at
"""
PRODUCTS = "load: snapshot\ncolumns: {sku: text, category: text}\nkey: [sku]\n"
KEEPS = "grain: {key: [id], keeps: silver.orders, conserve: [net]}\n"


def sources(story, *order_checks):
    story.source("orders", ORDERS + f"checks: [{', '.join(order_checks)}]")
    story.source("products", PRODUCTS)
    return story


def properties(story, model, examples=3):
    """The exit code, and each property's result by its name."""
    output = story.dq("test", "--json", "--select", model, "--examples", examples)
    [tested] = output.json["models"]
    return output.code, {found["property"]: found for found in tested["properties"]}


def results(story, *cases):
    story.write("tests/cases.yaml", "".join(cases))
    with open_suite(Project.load(story.folder)) as suite:
        return [
            (r.verdict, " ".join(breach.message for breach in r.breaches)) for r in map(suite.run_case, suite.cases)
        ]


def outcomes(found, other_than="pass"):
    return {name: result["outcome"] for name, result in found.items() if result["outcome"] != other_than}


def files_in(folder):
    """Every file and folder, with what any write would change."""
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_nlink)
        for path in folder.rglob("*")
    }
