"""Run the models' cases, and try their properties on generated inputs."""

from collections.abc import Collection

from dq_assets.core.errors import UsageError
from dq_assets.core.listener import Listener
from dq_assets.core.names import TableName
from dq_assets.project.project import Project
from dq_assets.testkit.results import CaseResult, ModelResult
from dq_assets.testkit.suite import open_suite


def run_model_tests(
    project: Project, chosen: Collection[TableName], examples: int, seed: int, listener: Listener
) -> tuple[list[CaseResult], list[ModelResult]]:
    """With none chosen, all of them."""
    models = [model for model in project.offline.models if not chosen or model.name in chosen]
    if sources := set(chosen) - {model.name for model in models}:
        raise UsageError(f"{min(sources)} is a source's table, and only models have tests")
    with open_suite(project) as suite:
        cases = [suite.run_case(case) for case in suite.cases if case.model in models]
        results = []
        for done, model in enumerate(models):
            listener.working(model.name, "trying generated inputs", done, len(models))
            results.append(suite.run_properties(model, examples, seed))
    return cases, results
