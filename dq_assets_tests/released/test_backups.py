"""A project that is moved, or restored from a backup, keeps working."""

import shutil

import pytest

from dq_assets_tests.released.copies import RELEASES, copy_of, served
from dq_assets_tests.released.write import orders

STATE = "warehouse/_dq/state.sqlite"


@pytest.fixture
def story(tmp_path):
    return copy_of(RELEASES[-1], tmp_path)


def night(story, day):
    orders(story, day, f"{day}0,A,1,4.00,1", f"2,A,{day},21.00,{day}")
    story.deliver(f"visits/{day}.csv", f"day,page / 2025-06-0{day},shop", at=f"2025-06-0{day + 1}T02:00")
    return story.run(f"2025-06-0{day + 1}T04:00")


def test_a_moved_folder(story, tmp_path):
    rows = served(story)

    story.folder = story.folder.rename(tmp_path / "somewhere else")

    assert served(story) == rows
    assert night(story, 5).troubles == []


def test_an_older_copy_of_the_whole_folder(story, tmp_path):
    then, backup = served(story), shutil.copytree(story.folder, tmp_path / "backup")
    night(story, 5)
    lost = served(story)

    shutil.rmtree(story.folder)
    shutil.copytree(backup, story.folder)

    assert served(story) == then != lost
    assert night(story, 5).troubles == []
    assert served(story) == lost


def test_an_older_state_with_newer_tables(story):
    backup = (story.folder / STATE).read_bytes()
    night(story, 5)
    rows = served(story)

    story.write(STATE, backup)

    assert story.run("2025-06-06T04:00").code == 1
    assert story.run("2025-06-06T04:10", "--full-refresh").code == 0
    assert served(story) == rows
    assert night(story, 6).troubles == []
    assert served(story) != rows


def test_an_older_state_whose_later_files_are_gone(story):
    then, backup = served(story), (story.folder / STATE).read_bytes()
    known = set(story.folder.glob("warehouse/archive/*/*"))
    night(story, 5)

    story.write(STATE, backup)
    shutil.rmtree(story.folder / "landing")

    assert story.run("2025-06-05T05:00", "--full-refresh").code == 1
    for given_up in set(story.folder.glob("warehouse/archive/*/*")) - known:
        given_up.unlink()
    assert story.run("2025-06-05T05:10", "--full-refresh").code == 0
    assert served(story) == then
