"""All the tests of a project's models: its cases, and the properties that nobody had to write."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dq_assets.core.names import TableName
from dq_assets.engines.settings import EngineSettings
from dq_assets.pipeline.connections import open_engine
from dq_assets.pipeline.schema_inference import validated_columns
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.testkit.cases.reading import Case, case_files, read_cases
from dq_assets.testkit.cases.running import CaseRunner, Fixture
from dq_assets.testkit.generator.generator import Generator
from dq_assets.testkit.properties.search import Search
from dq_assets.testkit.results import CaseResult, ModelResult
from dq_assets.testkit.rows import Row

EXAMPLES = 30


@dataclass(frozen=True)
class Suite:
    cases: Sequence[Case]
    _runner: CaseRunner

    def run_case(self, case: Case) -> CaseResult:
        return self._runner.run(case)

    def run_properties(self, model: Model, examples: int = EXAMPLES, seed: int = 0) -> ModelResult:
        return Search(self._runner.generator, model).run(examples, seed)


@contextmanager
def open_suite(project: Project) -> Iterator[Suite]:
    """Cases run on the project's engine. The search takes thousands of tiny queries, so it runs in process."""
    project = project.offline
    shapes = validated_columns(project)
    cases = [case for path in case_files(project) for case in read_cases(project, path)]
    in_process = replace(project, settings=project.settings.model_copy(update={"engine": EngineSettings(threads=1)}))
    with open_engine(project, scratch=True) as engine, open_engine(in_process, scratch=True) as quick:
        yield Suite(cases, CaseRunner(engine, Generator(project, quick, _source_rows(project, cases)), shapes))


def _source_rows(project: Project, cases: Sequence[Case]) -> dict[TableName, list[Row]]:
    found: dict[TableName, list[Row]] = defaultdict(list)
    for case in cases:
        for name in case.settings.given:
            table = project.tables.get(name)
            if table and table.bronze and (source := project.source(table.bronze)):
                rows = Fixture(project, case).given(name, source.source.stored_columns)
                found[source.name.in_layer("silver")] += rows.records
    return found
