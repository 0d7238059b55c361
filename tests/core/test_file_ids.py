"""A file that is one document keeps its id, however it is named later."""

import os
import shutil
from pathlib import Path

import pytest

from asc_client import Client
from asc_core import InputError, Writer, build
from asc_core.reading import file_ids
from support.commands import run
from support.formats import write

NOTES = {"plan": "word top", "todo": "word todo", "2024/plan": "word inner"}


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for id_, text in NOTES.items():
        write(Path(f"notes/{id_}.md"), text)


def texts(index="idx"):
    return {hit.id: hit.text for hit in Client.open(index).search("word", 99, fields=["text"])}


def add(source, index="idx", **options):
    with Writer(index) as writer:
        writer.add(source, **options)


@pytest.mark.parametrize("store_fields", [True, False])
@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "inferred"])
@pytest.mark.parametrize(
    ("directory", "name"),
    [
        (".", "notes"),
        (".", "notes/2024"),
        (".", "notes/2024/plan.md"),
        (".", "{}/notes/2024/"),
        (".", "link"),
        (".", "link/plan.md"),
        ("notes", "2024/plan.md"),
        ("notes/2024", "."),
        ("notes/2024", "plan.md"),
        ("notes/2024", "../2024/plan.md"),
    ],
)
def test_any_name_of_a_file_replaces_it_alone(
    directory, name, is_recorded, store_fields, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        if not is_recorded:
            patch.setattr(file_ids.FileIds, "roots", [])
        build("notes", "idx", shards=2, store_fields=store_fields)
    Path("link").symlink_to("notes/2024")
    write(Path("notes/2024/plan.md"), "word new")
    monkeypatch.chdir(directory)
    add(name.format(tmp_path), tmp_path / "idx")
    found = Client.open(tmp_path / "idx").search_batch(["word", "new", "top"])
    assert [sorted(each.ids) for each in found] == [sorted(NOTES), ["2024/plan"], ["plan"]]


@pytest.mark.parametrize("moved_to", ["notes", "archive/renamed"])
def test_a_new_file_gets_the_id_that_its_whole_folder_would_give_it(moved_to):
    run("index", "notes", "--out", "idx")
    os.renames("notes", moved_to)
    write(Path(moved_to, "2025/plan.md"), "word later")
    run("add", "idx", f"{moved_to}/2025")
    assert texts() == NOTES | {"2025/plan": "word later"}
    assert Client.open("idx").get(["2025/plan"])[0].metadata == {"path": "2025/plan.md"}


@pytest.mark.parametrize(
    ("sources", "options", "id_"),
    [
        (["notes/plan.md", "notes/2024/plan.md"], {}, "notes/2024/plan"),
        (["{}/notes/plan.md", "{}/notes/2024/plan.md"], {}, "{}/notes/2024/plan"),
        (["notes/../notes/2024/plan.md"], {}, "notes/../notes/2024/plan"),
        (["notes"], {"id_field": "path"}, "notes/2024/plan.md"),
        (["notes/2024"], {"id_root": "."}, "notes/2024/plan"),
    ],
)
def test_the_first_name_of_a_file_stays(sources, options, id_, tmp_path, monkeypatch):
    build([each.format(tmp_path) for each in sources], "idx", **options)
    before = texts()
    write(Path("notes/2024/plan.md"), "word new")
    monkeypatch.chdir("notes")
    add("2024", "../idx")
    assert texts("../idx") == before | {id_.format(tmp_path): "word new"}
    assert id_.format(tmp_path) in before


def test_another_folder_has_ids_of_its_own():
    build(write(Path("first.md"), "word first"), "idx")
    add("notes")
    assert texts() == NOTES | {"first": "word first"}


@pytest.mark.parametrize("other", ["other/plan.md", "notes/plan.txt"])
def test_another_file_never_takes_an_id_unasked(other):
    build("notes", "idx")
    source = write(Path(other), "word other")
    with pytest.raises(InputError, match=r"and .*notes/plan\.md both have the id.*--id-root"):
        add("other" if "other" in other else source)
    add("notes/plan.md")
    assert texts() == NOTES
    run("add", "idx", source, "--id-root", source.parent)
    run("add", "idx", source)
    assert texts() == NOTES | {"plan": "word other"}


def test_the_root_can_be_stated():
    build("notes", "idx")
    write(Path("other/plan.md"), "word other")
    assert "not within notes" in run("add", "idx", "other", "--id-root", "notes", status=1)
    run("add", "idx", "other", "--id-root", ".")
    run("add", "idx", "other", "notes")
    assert texts() == NOTES | {"other/plan": "word other"}


def test_a_link_may_come_to_lead_to_a_newer_copy():
    Path("current").symlink_to("notes")
    build("current", "idx")
    write(shutil.copytree("notes", Path("newer")) / "plan.md", "word new")
    Path("current").unlink()
    Path("current").symlink_to("newer")
    add("current")
    assert texts() == NOTES | {"plan": "word new"}


def test_a_root_that_could_be_either_of_two_is_asked_for():
    build("notes/2024", "idx")
    Path("notes").rename("moved")
    with pytest.raises(InputError, match=r"moved/plan\.md both have the id"):
        add("moved/2024")


def test_files_that_were_named_one_by_one_keep_their_ids_in_their_folder():
    build(sorted(Path("notes").glob("*.md")), "idx")
    write(Path("notes/a new one.md"), "word new")
    for _ in range(2):
        with Writer("idx") as writer:
            writer.delete("notes/plan")
            writer.add("notes")
        assert texts().keys() == {"notes/plan", "notes/todo", "2024/plan", "a new one"}


def test_one_name_that_matches_by_chance_makes_no_root():
    build("notes", "idx")
    Path("notes").rename("moved")
    write(Path("todo.md"), "another file")
    add(write(Path("guides/g.md"), "word guide").parent)
    add("moved")
    assert texts() == NOTES | {"g": "word guide"}


def test_a_way_up_from_a_link_is_followed():
    Path("link").symlink_to("notes/2024")
    build("link/../2024", "idx")
    with pytest.raises(InputError, match="both have the id"):
        add(write(Path("2024/plan.md"), "word other").parent)


def test_the_stages_record_the_root_whatever_its_name(monkeypatch):
    Path("notes").rename(folder := os.fsdecode(b"caf\xe9 100%41"))
    monkeypatch.chdir(folder)
    run("stage", "partition", ".", "--work", "../work")
    run("stage", "shard", "--work", "../work", "--shard", 0)
    run("stage", "publish", "--work", "../work", "--out", "../idx")
    Path("plan.md").unlink()
    Path("todo.md").unlink()  # so that the root cannot be inferred
    Path("2024").rename("2025")
    add("2025", "../idx")
    assert texts("../idx") == NOTES | {"2025/plan": "word inner"}
