"""The project's files as they were at a git ref."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets.core.errors import UsageError
from dq_assets.project.project import Project


@contextmanager
def project_at(project: Project, ref: str) -> Iterator[Project]:
    """Only reads the repository: its index, its worktrees and its HEAD stay as they are."""
    _git(project, f"dq diff needs git, and {project.folder} is in no repository", "rev-parse", "--git-dir")
    unknown = f"git knows no commit `{ref}`"
    commit = _git(project, unknown, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    listing = _git(project, unknown, "ls-tree", "-r", "-z", commit, "--", "dq.yaml", "sources", "models")
    with TemporaryDirectory(prefix="dq-") as temporary:
        folder = Path(temporary)
        for entry in filter(None, os.fsdecode(listing).split("\0")):
            about, _, path = entry.partition("\t")
            if about.split()[1] == "blob" and ".." not in path.split("/"):
                # In this form git follows a symbolic link to the file that it named in that commit.
                asked = os.fsencode(f"{commit}:./{path}\n")
                answer = _git(project, unknown, "cat-file", "--batch", "--follow-symlinks", stdin=asked)
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(answer.partition(b"\n")[2][:-1])
        if not (folder / "dq.yaml").exists():
            raise UsageError(f"the project is not in {ref}: commit it, or name another ref with --against")
        try:
            earlier = Project.load(folder)
            earlier.tables  # noqa: B018 (reads them, so that a fault is put down to the ref)
        except UsageError as error:
            raise UsageError(f"the project at {ref} is not valid:\n{error}") from None
        yield earlier


def _git(project: Project, otherwise: str, *arguments: str, stdin: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=project.folder, input=stdin, capture_output=True, check=False)
    except FileNotFoundError:
        raise UsageError("dq diff needs git, which is not installed") from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(f"{otherwise} ({complaint})")
    return done.stdout
