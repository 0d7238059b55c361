"""A file that is one document keeps its id, however it is named later."""

import os
import random
import shutil
from pathlib import Path

import pytest

from asc_client import Client
from asc_core import InputError, Writer, build
from asc_core.reading import file_ids, roots
from asc_core.storage.folder import Folder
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


@pytest.mark.parametrize(
    ("moved_to", "options"),
    [("notes", []), ("archive/renamed", []), ("archive/renamed", ["--unindexed-field", "path"])],
)
def test_a_new_file_gets_the_id_that_its_whole_folder_would_give_it(moved_to, options):
    run("index", "notes", "--out", "idx", *options)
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


def refuse(source, index="idx"):
    with pytest.raises(InputError, match="both have the id"):
        add(source, index)


@pytest.fixture(params=[1000, 0], ids=["small folders", "large folders"])
def any_size(request, monkeypatch):
    """The index records the root of only some of a large folder's ids."""
    monkeypatch.setattr(roots, "IDS_KEPT_PER_ROOT", request.param)


@pytest.mark.usefixtures("any_size")
def test_replacing_one_file_leaves_the_rest_of_its_folder_guarded():
    build("notes", "idx")
    add(write(Path("other/plan.md"), "word other").parent, id_root="other")
    refuse(write(Path("third/todo.md"), "word third").parent)
    refuse("notes/plan.md")
    add(["other", "notes/2024"])
    assert texts() == NOTES | {"plan": "word other"}


@pytest.mark.usefixtures("any_size")
def test_a_stated_root_renames_no_file():
    build("notes", "idx")
    write(Path("other/plan.md"), "word other")
    for options in ({"id_root": "."}, {}):
        add(["notes", "other"], **options)
        assert texts() == NOTES | {"other/plan": "word other"}


@pytest.mark.parametrize("options", [{}, {"id_root": "."}])
def test_a_file_that_was_never_indexed_stands_in_no_way(options):
    build("notes", "idx")
    add(write(Path("first.md"), "word first"), **options)
    write(Path("plan.md"), "word never indexed")
    add("notes")
    refuse("plan.md")
    assert texts() == NOTES | {"first": "word first"}


def test_a_file_keeps_its_id_when_a_nearer_one_falls_free():
    build("notes", "idx")
    add(write(Path("notes/2024/new.md"), "word new"), id_root="notes/2024")
    Path("notes/plan.md").unlink()
    add("notes/2024")
    assert texts() == NOTES | {"new": "word new"}


def test_one_folder_may_be_a_root_under_two_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir("notes")
    build("plan.md", index := tmp_path / "idx")
    monkeypatch.chdir("2024")
    add("../todo.md", index)
    add("../plan.md", index)
    refuse("plan.md", index)
    assert texts(index) == {"plan": "word top", "../todo": "word todo"}


@pytest.mark.parametrize("are_uploads_removed", [True, False])
def test_a_root_that_is_in_use_outlasts_many_others(are_uploads_removed, monkeypatch):
    monkeypatch.setattr(roots, "ROOTS_KEPT", 3)
    build("notes", "idx")
    for number in range(6):
        add(upload := write(Path(f"upload{number}/{number}.md"), "text").parent)
        if are_uploads_removed:
            shutil.rmtree(upload)
        else:
            add("notes/todo.md")
    refuse(write(Path("other/plan.md"), "word other").parent)
    assert len(Folder(Path("idx")).current().origin.roots) == 3


def test_folders_that_move_together_are_each_found():
    guides = {f"guide{number}": "word guide" for number in range(5)}
    for id_, text in guides.items():
        write(Path(f"guides/{id_}.md"), text)
    build(["notes", "guides"], "idx")
    for name in ("notes", "guides"):
        os.renames(name, f"moved/{name}")
    add("moved/notes/2024")
    assert texts() == NOTES | guides


def test_a_few_deleted_files_are_not_taken_for_a_move():
    for name in ("README.md", "LICENSE.md"):
        write(Path("notes", name), "text")
        write(Path("project", name), "text")
    build("notes", "idx")
    for name in ("README.md", "LICENSE.md"):
        Path("notes", name).unlink()
    add(write(Path("project/docs/g.md"), "word guide").parent)
    assert texts() == NOTES | {"g": "word guide"}


def test_a_push_of_equal_content_brings_its_roots():
    build("notes", "idx")
    pushed = run("push", "idx", "backup")
    Path("notes").rename("moved")
    build("moved", "idx", overwrite=True)
    assert run("push", "idx", "backup", "--overwrite", "--grace", 0) == pushed
    refuse(write(Path("other/plan.md"), "word other").parent, "backup")
    assert texts("backup") == NOTES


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
    refuse(write(Path("2024/plan.md"), "word other").parent)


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


@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_adds_loses_a_file_or_holds_one_twice(seed, tmp_path, monkeypatch):
    """Each file's text is its true path, so the index shows which file has which id."""
    choice = random.Random(seed).choice
    folders = [tmp_path / "tree" / name for name in (".", "a", "b", "a/c", "b/c")]
    files = [write(f / name, f"word {f / name}") for f in folders for name in ("x.md", "y.md")]
    build(choice(files + folders[1:]), index := tmp_path / "idx")
    for _ in range(25):
        before, source = texts(index), choice(files + folders)
        monkeypatch.chdir(choice(folders))
        stated = choice(
            [None, None, None, choice([f for f in folders if source.is_relative_to(f)])]
        )
        try:
            add(choice([source, os.path.relpath(source)]), index, id_root=stated)
        except InputError as error:
            assert "have the id" in str(error) or "the same id" in str(error)
            named = {f"word {file}" for file in files if file.is_relative_to(source)}
            assert named - set(before.values()), "only a new file can clash"
            assert texts(index) == before
            continue
        after = texts(index)
        assert len(set(after.values())) == len(after)
        assert all(f"word {f}" in after.values() for f in files if f.is_relative_to(source))
        assert stated or before.items() <= after.items()
