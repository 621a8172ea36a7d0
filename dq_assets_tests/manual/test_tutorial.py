import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from dq_assets_tests.manual.pages import TUTORIAL
from dq_assets_tests.story import dq


def type_in(commands):
    """What they print. dq runs in this process, since starting it would take most of the time."""
    if commands.startswith("dq "):
        outputs = [dq(*shlex.split(line)[1:]) for line in commands.splitlines()]
        assert all(output.code < 2 for output in outputs), outputs
        return "".join(output.out for output in outputs)
    done = subprocess.run(["sh", "-ec", f"{commands}pwd"], check=True, capture_output=True, text=True)
    os.chdir(done.stdout.strip())
    for file in Path().glob("exports/*"):  # As if the reader had taken longer than `settle`.
        if (written := file.stat().st_mtime) > Path().stat().st_mtime - 30:
            os.utime(file, (written, written - 60))
    return None


def the_alert():
    messages = map(json.loads, Path("warehouse/messages.jsonl").read_text().splitlines())
    [text] = [message["text"] for message in messages if message["kind"] == "incident"]
    return text


def words(text):
    """The page wraps long lines, and a run's seconds and its id vary."""
    return " ".join(re.sub(r"[\d.]+ s:|(?<=Run: )\S+", "", text).split())


def test_the_tutorial_gives_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = None
    for language, text in TUTORIAL.blocks:
        if language == "sh":
            assert printed is None, "the page does not show what the last command printed"
            printed = type_in(text)
        else:
            assert words(text) == words(the_alert() if printed is None else printed)
            printed = None

    assert dq("status").code == 0
