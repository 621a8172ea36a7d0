"""A job of one step whose run config is a command's arguments, with nothing around them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import dagster as dg

from dq_assets.core.errors import UsageError
from dq_assets.orchestration.steps import errors_as_failures

Config = TypeVar("Config", bound=dg.Config)


def config_job(
    name: str,
    description: str | None,
    kind: type[Config],
    work: Callable[[dg.OpExecutionContext, Config], Iterator[Any]],
    tags: Mapping[str, str] | None = None,
) -> dg.JobDefinition:
    schema = kind.to_config_schema().as_field()

    @dg.op(name=f"{name}_step", config_schema=schema, out=dg.Out(dg.Nothing))
    def step(context: dg.OpExecutionContext) -> Iterator[Any]:
        with errors_as_failures():
            yield from work(context, kind(**context.op_config))

    @dg.job(
        name=name,
        description=description,
        config=dg.ConfigMapping(lambda config: {"ops": {step.name: {"config": config}}}, schema),
        tags=tags,
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        step()

    return job


def required(config: dg.Config, field: str) -> str:
    """The launchpad opens with only the fields that have a default, so one that is required has an empty one."""
    if not (text := str(getattr(config, field)).strip()):
        raise UsageError(f"`{field}` is required")
    return text
