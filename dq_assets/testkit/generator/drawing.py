"""Take seeded examples from a Hypothesis strategy."""

import re
from functools import cache
from string import ascii_letters, digits, punctuation
from tempfile import TemporaryDirectory
from typing import TypeVar

import hypothesis
from hypothesis import configuration, strategies

Example = TypeVar("Example")


def examples(strategy: strategies.SearchStrategy[Example], most: int, seed: int) -> list[Example]:
    drawn: list[Example] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=most,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(example: Example) -> None:
        drawn.append(example)

    # Hypothesis would otherwise leave its caches in the folder that the user is in.
    with TemporaryDirectory() as caches:
        configuration.set_hypothesis_home_dir(caches)
        try:
            collect()
        finally:
            configuration.set_hypothesis_home_dir(None)
    return drawn


@cache
def matching(pattern: str, most: int) -> list[str]:
    """Short texts that match a regular expression; none if Python cannot read it."""
    try:
        texts = strategies.from_regex(pattern, fullmatch=True, alphabet=f"{digits}{ascii_letters}{punctuation} ")
        return sorted(set(examples(texts, 3 * most, 0)), key=lambda text: (len(text), text))[:most]
    except (re.error, hypothesis.errors.HypothesisException):
        return []
