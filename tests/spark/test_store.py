import json
import shutil

import pytest

import spark_embed
from spark_embed.errors import InputError
from spark_embed.spark import store
from spark_embed.spark.files import Path


def commit(spark, folder, mark, overwrite=False):
    with store.attempt(Path(spark, str(folder)), overwrite) as attempt:
        (attempt.folder / "scratch").delete()
        return attempt.commit({"tables": {}, "mark": mark})


def mark(folder):
    return json.loads((folder / "manifest.json").read_text())["mark"]


def test_a_result_is_replaced_only_on_request(spark, tmp_path):
    folder = tmp_path / "a [1]"
    folder.mkdir()
    commit(spark, folder, "old")
    with pytest.raises(InputError, match="--overwrite"):
        commit(spark, folder, "new")
    assert mark(folder) == "old"
    commit(spark, folder, "new", overwrite=True)
    assert mark(folder) == "new" and list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_other_files_are_never_deleted(spark, tmp_path, finished, name):
    folder = tmp_path / "out"
    commit(spark, folder, "old") if finished else folder.mkdir()
    (folder / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        commit(spark, folder, "new", overwrite=True)
    assert (folder / name).read_text() == "{}"


@pytest.mark.parametrize("moves", [1, 2, 3])
def test_a_swap_cut_short_is_completed(spark, tmp_path, monkeypatch, moves):
    folder, real, done = tmp_path / "out", Path.move_to, []
    commit(spark, folder, "old")

    def dying(self, target):
        done.append(real(self, target))
        if len(done) == moves:
            raise KeyboardInterrupt
        return done[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "move_to", dying)
        commit(spark, folder, "new", overwrite=True)
    assert store.open_output(Path(spark, str(folder))).manifest["mark"] == "new"
    with pytest.raises(InputError, match="--overwrite"):
        commit(spark, folder, "next")
    assert mark(folder) == "new" and list(tmp_path.iterdir()) == [folder]


def test_the_slower_of_two_runs_keeps_its_result_apart(spark, tmp_path):
    folder = tmp_path / "out"
    with store.attempt(Path(spark, str(folder)), False) as slower:
        commit(spark, folder, "first")
        with pytest.raises(InputError, match="is kept in"):
            slower.commit({"tables": {}, "mark": "second"})
    assert mark(folder) == "first" and slower.folder.exists()


def test_a_failed_run_leaves_the_old_model(model, topics_file, tmp_path):
    folder = shutil.copytree(str(model.path), tmp_path / "model")
    with pytest.raises(InputError, match=r"diverged.*Lower --learning-rate"):
        spark_embed.train(topics_file, folder, overwrite=True, learning_rate=50, sample=0)
    assert (spark_embed.load(folder).matrix == spark_embed.load(str(model.path)).matrix).all()
    assert list(tmp_path.iterdir()) == [folder]
