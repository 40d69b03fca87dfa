"""The manual's examples, run as they stand and in its order, in one folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import ring_log

from spark_embed.cli.main import cli
from spark_embed.engine.classic import session

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *(ROOT / page for page in re.findall(r"\| \[.*]\((.*)\)", README))]
WORDS = "king queen man woman coffee tea paris italy france red green piano the president of united"


def prepare_inputs():
    words = np.array([*WORDS.split(), "a", "cup", *(f"w{i}" for i in range(382))])
    topics, random = words.reshape(10, 40), np.random.default_rng(0)
    lines = [" ".join(random.choice(topics[i % 10], 100)) for i in range(11_000)]
    lines += [f"{word} new york" for word in words[:50]]
    some = pd.DataFrame({"url": range(300), "text": lines[:300], "label": [0, 1] * 150})
    for folder in ("corpus", "this-week", "crawl", "articles", "events/day=2026-06-02"):
        Path(folder).mkdir(parents=True)
    Path("corpus/a.txt").write_text("\n".join(lines))
    for name in ("this-week/a.txt", "held-out.txt", "events/day=2026-06-02/a.txt"):
        Path(name).write_text("\n".join(lines[:100]))
    for name in ("articles/a.jsonl", "baskets.jsonl"):
        some.to_json(name, orient="records", lines=True)
    for name in ("crawl/a.csv", "extra.csv"):
        some.rename(columns={"text": "body"}).to_csv(name)
    ring_log().to_csv("log.csv", index=False)
    edges = [(f"n{node}", f"n{(node + step) % 100}") for node in range(100) for step in (1, 2, 7)]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("edges.csv", index=False)
    Path("questions-words.txt").write_text("man king woman queen\n")
    Path("wordsim353.tsv").write_text("tea\tcoffee\t8\nred\tpiano\t1\nred\tgreen\t6\n")


def follow():
    spark = session.start()
    given = {
        "spark": spark,
        "frame": spark.read.text("held-out.txt").selectExpr("split(value, ' ') words"),
        "purchases": spark.range(9000).selectExpr(
            "id % 97 customer", "hash(id) % 150 product", "1 + id % 3 quantity"
        ),
    }
    for page in PAGES:
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S):
            if language == "python":
                exec(code, given)
            for line in re.findall(r"^spark-embed (.*)", code, re.M):
                print(f"{page.name}: {line}", file=sys.stderr)
                cli(shlex.split(line, comments=True), standalone_mode=False)


@pytest.mark.slow
def test_every_example_runs(tmp_path, monkeypatch):
    """In a process of its own, whose Spark takes relative paths from this folder."""
    monkeypatch.chdir(tmp_path)
    prepare_inputs()
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"]\(([^#)]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        assert not anchor or anchor in [
            h.lower().replace(".", "").replace(" ", "-") for h in headings
        ]


if __name__ == "__main__":
    follow()
