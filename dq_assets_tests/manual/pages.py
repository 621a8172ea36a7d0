"""The manual's pages, taken apart."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def spans(text):
    """What is in backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def blocks(self):
        """The language and the text of each fenced block."""
        return _FENCE.findall(self.path.read_text(encoding="utf-8"))

    @property
    def prose(self):
        return _FENCE.sub("", self.path.read_text(encoding="utf-8"))

    @property
    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def section(self, heading):
        """Up to the next heading of any level."""
        return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", self.prose, re.DOTALL | re.MULTILINE)[1]

    def rows(self, heading):
        """The cells of the section's tables, less their headers."""
        bodies = re.findall(r"^\|[-|]+\|\n((?:\|.*\n)+)", self.section(heading), re.MULTILINE)
        lines = "".join(bodies).splitlines()
        return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


README = Page(ROOT / "README.md")
PAGES = [README, *map(Page, (ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))))]
REFERENCE, TUTORIAL = Page(ROOT / "docs/reference.md"), Page(ROOT / "docs/tutorial.md")
