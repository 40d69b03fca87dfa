import errno
import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest

from spark_embed.errors import InputError, ResourceError
from spark_embed.storage import attempts, claims, exclusive, swap
from spark_embed.storage.journal import Journal, Step
from spark_embed.storage.paths import LocalPath

PART = "vectors/part-00000.parquet"


class ObjectStore(LocalPath):
    renames_atomically = False

    def at(self, uri):
        return ObjectStore(uri.removeprefix("file:"))


def commit(folder, mark, overwrite=False, kind=LocalPath, key=None):
    with attempts.attempt(attempts.prepare(kind(folder)) and kind(folder), overwrite, key) as run:
        if kind is ObjectStore:
            run.new_scratch()
        (run.result / PART).write(mark.encode())
        files = {PART: {"bytes": len(mark)}}
        return run.commit({"tables": {"vectors": ""}, "files": files, "mark": mark})


def mark(folder):
    found = json.loads((folder / "manifest.json").read_text())["mark"]
    assert (folder / PART).read_text() == found
    return found


def die_after(patch, steps):
    """Like kill -9 after this many changes to the disk: no handler gets to make another."""
    made = []

    def counted(real):
        def method(*arguments):
            if len(made) >= steps:
                raise KeyboardInterrupt
            made.append(real)
            return real(*arguments)

        return method

    for name in ("move_to", "delete", "write"):
        patch.setattr(LocalPath, name, counted(getattr(LocalPath, name)))


def test_a_result_is_replaced_only_on_request(tmp_path):
    (folder := tmp_path / "a [1]").mkdir()
    commit(folder, "old")
    with pytest.raises(InputError, match="--overwrite"):
        commit(folder, "new")
    assert mark(folder) == "old"
    commit(folder, "new", overwrite=True)
    assert mark(folder) == "new" and list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("kind", [LocalPath, ObjectStore])
@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "vectors/notes.txt"])
def test_other_files_are_never_deleted(tmp_path, kind, finished, name):
    folder = tmp_path / "out"
    commit(folder, "old") if finished else folder.mkdir()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("{}")
    with pytest.raises(InputError, match=r"did not write|another run"):
        commit(folder, "new", overwrite=True, kind=kind)
    assert (folder / name).read_text() == "{}"


@pytest.mark.parametrize("steps", range(14))
def test_a_kill_at_any_point_of_overwriting_loses_neither_result(tmp_path, monkeypatch, steps):
    commit(folder := tmp_path / "out", "old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        die_after(patch, steps)
        commit(folder, "new", overwrite=True, key="k")
        raise KeyboardInterrupt
    whole = [mark(file.parent) for file in tmp_path.rglob("manifest.json")]
    assert "new" in whole or (whole == ["old"] and steps < 6)
    seen = swap.newest(LocalPath(folder))[1]["mark"]
    attempts.prepare(LocalPath(folder))
    assert mark(folder) == seen
    commit(folder, "new", overwrite=True, key="k")
    assert mark(folder) == "new" and list(tmp_path.iterdir()) == [folder]
    assert sorted(os.listdir(folder)) == ["manifest.json", "vectors"]


def test_a_kill_at_any_point_leaves_an_object_store_without_a_result_or_with_a_whole_one(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(exclusive, "STALE_SECONDS", 4)
    for steps in count():
        folder, finished = tmp_path / str(steps) / "out", None
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            die_after(patch, steps)
            finished = commit(folder, "first", kind=ObjectStore, key="k")
        for flag in folder.parent.glob(f"out{exclusive.TURNS}/*"):
            os.utime(flag, (0, 0))
        assert not (folder / "manifest.json").exists() or mark(folder) == "first"
        claims.complete(ObjectStore(folder))
        if not (folder / "manifest.json").exists():
            if (folder / "_spark-embed-claim").exists():
                with pytest.raises(InputError, match="claimed by another run"):
                    commit(folder, "other", kind=ObjectStore, key="other")
            commit(folder, "again", kind=ObjectStore, key="k")
        with pytest.raises(InputError, match="Choose a new folder"):
            commit(folder, "other", overwrite=True, kind=ObjectStore, key="other")
        assert mark(folder) in ("first", "again")
        if finished:
            break
    assert steps > 6


@pytest.mark.parametrize("key", ["k", "other"])
def test_an_ousted_attempt_neither_commits_nor_spoils_an_object_stores_result(tmp_path, key):
    output = ObjectStore(folder := tmp_path / "out")
    with pytest.raises(InputError, match="taken over"), attempts.attempt(output, False, "k") as old:
        (output / "vectors/part-00001.parquet").write(b"early")
        commit(folder, "new", overwrite=key != "k", kind=ObjectStore, key=key)
        old.new_scratch()
        (output / "vectors/part-00002.parquet").write(b"late")
        old.commit({"tables": {}, "files": {}, "mark": "old"})
    assert mark(folder) == "new" and os.listdir(folder / "vectors") == ["part-00000.parquet"]
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("has_written", [False, True])
def test_a_failed_run_frees_an_object_stores_folder(tmp_path, has_written):
    output = ObjectStore(folder := tmp_path / "out")
    with pytest.raises(ResourceError), attempts.attempt(output, False, "k"):
        if has_written:
            (output / "vectors/__magic/task").write(b"")
        raise ResourceError
    assert commit(folder, "other", kind=ObjectStore, key="other") and mark(folder) == "other"
    assert os.listdir(folder / "vectors") == ["part-00000.parquet"]


def test_taking_over_an_object_stores_folder_deletes_no_file_of_the_users(tmp_path):
    claims.Claim(output := ObjectStore(tmp_path / "out"), "k", "killed").take(False)
    (output / "vectors/notes").write(b"mine")
    with pytest.raises(InputError, match="holds vectors/notes"):
        commit(tmp_path / "out", "new", overwrite=True, kind=ObjectStore)
    assert (output / "vectors/notes").read() == b"mine"


def test_the_slower_of_two_commands_keeps_its_result_apart(tmp_path):
    folder = tmp_path / "out"
    with attempts.attempt(LocalPath(folder), False, "slow") as slower:
        commit(folder, "first", key="quick")
        with pytest.raises(InputError, match="is kept in"):
            slower.commit({"tables": {}, "mark": "second"})
    assert mark(folder) == "first" and (slower.result / "manifest.json").exists()


def test_a_later_start_takes_over_and_the_earlier_deletes_nothing(tmp_path):
    output = LocalPath(tmp_path / "out")
    with pytest.raises(InputError, match="taken over"), attempts.attempt(output, False, "k") as old:
        journal = Journal(old, scratch := old.new_scratch())
        (table := scratch / "0").make_folder()
        journal.put({"round": Step([journal.relative(table)], {"done": 1})})
        journal.release(journal.relative(table))
        (new := attempts.Attempt(output, False, "k")).take_over()
        journal.put({"round": Step([], {"done": 2})})
    assert table.exists() and Journal(new, new.new_scratch()).get("round").state == {"done": 1}


@pytest.mark.parametrize(
    "name", ["vectors/part-00001.parquet", "vectors/.notes", "vectors/old/a", "drift/a", ".a.crc"]
)
def test_a_file_that_the_manifest_does_not_list_is_named(tmp_path, name):
    commit(folder := tmp_path / "out", "old")
    LocalPath(folder / name).write(b"mine")
    with pytest.raises(InputError, match=f"holds {name.removesuffix('/a')}, which"):
        commit(folder, "new", overwrite=True)
    assert mark(folder) == "old" and (folder / name).read_text() == "mine"


def test_a_file_that_arrives_during_the_run_is_kept_and_so_is_the_result(tmp_path):
    commit(folder := tmp_path / "out", "old")
    with (
        pytest.raises(InputError, match=r"vectors/notes.*is kept in"),
        attempts.attempt(LocalPath(folder), True) as run,
    ):
        (folder / "vectors/notes").write_text("mine")
        run.commit({"tables": {}})
    assert (folder / "vectors/notes").exists() and (run.result / "manifest.json").exists()


@pytest.mark.parametrize("name", ["manifest.json", PART])
@pytest.mark.parametrize(
    "harm",
    [lambda b: b[:-2], lambda b: b"", lambda b: b"\0" + b, lambda b: b.replace(b"old", b"older")],
)
def test_damage_is_no_repeat_and_overwriting_repairs_it(tmp_path, name, harm):
    commit(folder := tmp_path / "out", "old")
    assert attempts.repeated(LocalPath(folder), "k")
    (folder / name).write_bytes(harm((folder / name).read_bytes()))
    assert not attempts.repeated(LocalPath(folder), "k")
    with pytest.raises(InputError, match=f"{name} is damaged.*--overwrite"):
        commit(folder, "new")
    (notes := folder / "vectors/part-of-my-notes.parquet").write_text("mine")
    with pytest.raises(InputError, match=notes.name):
        commit(folder, "new", overwrite=True)
    notes.unlink()
    commit(folder, "new", overwrite=True)
    assert mark(folder) == "new"


def test_a_later_format_is_not_taken_for_damage(tmp_path):
    commit(folder := tmp_path / "out", "old")
    (folder / "manifest.json").write_text('{"product": "spark-embed", "format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        commit(folder, "new", overwrite=True)


def test_permissions_stay(tmp_path):
    (folder := tmp_path / "out").mkdir(0o700)
    commit(folder, "old")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    modes = {".": 0o2750, "vectors": 0o710, PART: 0o640, "manifest.json": 0o600}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    commit(folder, "new", overwrite=True)
    assert {name: stat.S_IMODE((folder / name).stat().st_mode) for name in modes} == modes


def test_a_dangling_link_gets_its_target_or_is_refused_at_once(tmp_path):
    for name, target in ("link", "out"), ("far", "unmounted/out"), ("loop", "loop"):
        (tmp_path / name).symlink_to(target)
    with attempts.attempt(attempts.prepare(LocalPath(tmp_path / "link")), False) as run:
        run.commit({"tables": {}})
    assert (tmp_path / "link").is_symlink() and (tmp_path / "out/manifest.json").exists()
    for name in ("far", "loop"):
        with pytest.raises(InputError, match="is a link to"):
            attempts.prepare(LocalPath(tmp_path / name))


@pytest.mark.parametrize("overwrite", [False, True])
def test_another_swap_at_any_point_of_this_one_leaves_a_whole_result(
    tmp_path, monkeypatch, overwrite
):
    real = LocalPath.exists
    for step in count():
        folder, looks, winners = tmp_path / str(step) / "out", count(), []
        if overwrite:
            commit(folder, "old")

        def finish(name, folder=folder, winners=winners):
            try:
                winners.append(commit(folder, name, overwrite)["mark"])
            except InputError:
                assert not overwrite

        def exists(place, looks=looks, step=step):
            found = real(place)
            if next(looks) == step:  # What this run has just seen is out of date.
                finish("other")
            return found

        with monkeypatch.context() as patch:
            patch.setattr(LocalPath, "exists", exists)
            finish("mine")
        assert mark(folder) in winners and (overwrite or len(winners) == 1)
        assert sorted(os.listdir(folder)) == ["manifest.json", "vectors"]
        if next(looks) <= step:
            break
    assert step > 10


def test_runs_that_overwrite_at_once_all_finish(tmp_path):
    commit(folder := tmp_path / "out", "old")
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda number: commit(folder, str(number), True), range(40)))
    assert mark(folder).isdigit() and list(tmp_path.iterdir()) == [folder]


def test_a_folder_that_has_become_its_own_target_stays(tmp_path):
    """What a run meets if another one ends the swap during its rename."""
    commit(folder := tmp_path / "out", "new")
    assert not LocalPath(folder).move_to(LocalPath(folder / "previous")) and mark(folder) == "new"


def three_rounds(run):
    run.checkpoint("inputs", [])
    journal, last = Journal(run, scratch := run.new_scratch()), None
    journal.put({"corpus": Step([], {"words": pa.table({"word": ["a"]})})})
    for done in (1, 2, 3):
        ((table := scratch / str(done)) / "part").write(b"rows")
        if last:
            journal.release(last)
        journal.put({"round": Step([last := journal.relative(table)], {"done": done})})
    return scratch


def resumed(output):
    (run := attempts.Attempt(output, False, "k")).take_over()
    if found := Journal(run, run.new_scratch()).get("round"):
        assert (run.run / found.folders[0] / "part").read() == b"rows"
    return found and found.state["done"]


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: os.truncate(file, 2)])
@pytest.mark.parametrize(
    ("pattern", "done"),
    [
        ("journal/00000005-*", 2),
        ("*/scratch-*/3/part", 2),
        ("journal/00000004-*", 3),
        ("journal/0000000[45]-*", None),
        ("journal/00000001-*", None),
        ("*/scratch-*/corpus-words.arrow", None),
    ],
)
def test_a_torn_checkpoint_falls_back_to_the_one_before(tmp_path, harm, pattern, done):
    (run := attempts.Attempt(output := LocalPath(tmp_path / "out"), False, "k")).take_over()
    assert sorted(os.listdir(str(three_rounds(run)))) == ["2", "3", "corpus-words.arrow"]
    files = list(tmp_path.glob(f"out.*/{pattern}"))
    assert files
    for file in files:
        harm(file)
    assert resumed(output) == done


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE])
@pytest.mark.parametrize("form", ["python", "task", "worded as bad input", "lasting"])
def test_a_fault_of_the_disk_keeps_its_cause_and_the_checkpoints(tmp_path, monkeypatch, code, form):
    output, fault = LocalPath(tmp_path / "out"), OSError(code, os.strerror(code))

    def fail(*_, **__):
        raise fault

    with (
        pytest.raises(InputError if "input" in form else ResourceError, match=fault.strerror),
        monkeypatch.context() as patch,
        attempts.attempt(output, False, "k") as run,
    ):
        three_rounds(run)
        if form == "lasting":
            patch.setattr(Path, "stat", fail)
        raise {
            "task": RuntimeError(f"Job aborted\njava.io.IOException: {fault.strerror}\n\tat x"),
            "worded as bad input": InputError(f"Cannot read a file: {fault.strerror}."),
        }.get(form, fault)
    assert resumed(output) == 3
