"""Over Spark Connect, a glob matches what Hadoop's own would."""

import pytest
from pyarrow import fs

from spark_embed.engine.classic.hadoop import HadoopPath
from spark_embed.engine.connect import globs
from spark_embed.engine.connect.files import ServerPath
from spark_embed.storage.arrow_path import ArrowPath

FILES = "a.txt", "B.txt", "_c.txt", ".d.txt", "e[1].txt", "f,g %.csv", "x/a.txt", "_y/z/a.txt"
PATTERNS = {
    "*": 8,
    "*.txt": 5,
    "?.txt": 2,
    "[a-z].txt": 1,
    "[^a].txt": 1,
    "[!a].txt": 1,
    r"e\[1\].*": 1,
    r"{f\,g*,a.txt}": 2,
    "{a,{B,_c},a}.txt": 3,
    "{x,_y/z}/a.txt": 2,
    "*/*": 2,
    "*/z/a.txt": 1,
    "a.txt/*": 0,
    "missing/*": 0,
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def described(entries):
    return {(str(entry.path), entry.is_folder or entry.size) for entry in entries}


@pytest.mark.parametrize(("pattern", "count"), PATTERNS.items())
def test_a_glob_matches_what_hadoops_does(spark, tree, pattern, count):
    found = ServerPath(spark, uri := f"file:{tree}/{pattern}").matches()
    assert described(found) == described(HadoopPath(spark, uri).matches()) and len(found) == count
    in_a_store = globs.matches(
        f"store://{tree}/{pattern}", lambda at: ArrowPath(fs.LocalFileSystem(), at)
    )
    assert set(in_a_store) == {f"store://{entry.path}" for entry in found}


def test_a_broken_link_that_does_not_match_does_no_harm(spark, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "link").symlink_to("nowhere")
    found = ServerPath(spark, f"file:{tmp_path}/*.txt").matches()
    assert described(found) == {(str(tmp_path / "a.txt"), 1)}
