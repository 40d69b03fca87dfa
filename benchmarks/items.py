"""Recommendations. CORPUS is a CSV log with the columns user, item and time."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, SCRATCH, Run, compare, main, measure, ours

import spark_embed

COLUMNS = dict(item_column="item", group_by="user", order_by="time")


def _evaluated(log: Path, model: Path) -> None:
    (found,) = spark_embed.evaluate(model, events=log)["events"].values()
    print(" ", {name: found[name] for name in ("hit_rate", "ndcg", "baselines")}, flush=True)


def defaults(log: Path) -> None:
    _evaluated(log, ours("train", log, score=False, hold_out="last", **COLUMNS).output)


def tuned(log: Path) -> None:
    """BUDGET is the search's time."""
    run = ours("tune", log, "tune", hold_out="last", budget=os.environ["BUDGET"], **COLUMNS)
    print((run.output / "trials.csv").read_text(), (run.output / "best.toml").read_text())
    _evaluated(log, run.output / "model")


def _enlarged(log: Path, size: int = 10_100_000, catalogues: int = 8) -> pd.DataFrame:
    """Copies of the log, each with users of its own. Ties are broken alike in all of them."""
    one = pd.read_csv(log).sample(frac=1, random_state=0).sort_values("time", kind="stable")
    users, items = (pd.factorize(one[name])[0] for name in ("user", "item"))
    copies = [
        {"user": users + n * (users.max() + 1), "item": items + n % catalogues * (items.max() + 1)}
        for n in range(-(-size // len(one)))
    ]
    return pd.concat(pd.DataFrame(copy | {"time": range(len(one))}) for copy in copies)


def als(log: Path) -> None:
    """From over 10M events, without each user's last, to a top-10 table."""
    is_last = ~(events := _enlarged(log))["user"].duplicated(keep="last").to_numpy()
    events[~is_last].to_parquet(known := SCRATCH / "known.parquet", row_group_size=500_000)

    def told(run: Run, table: Path) -> Run:
        lists = pd.read_parquet(table, columns=["group", "item"]).astype(int)
        hits = lists.rename(columns={"group": "user"}).merge(events[is_last])
        share, filled = len(hits) / is_last.sum(), len(lists) / is_last.sum()
        print(f"  hit rate {share:.2%}, with {filled:.1f} items in a list", flush=True)
        return run

    trained = ours("train", known, score=False, **COLUMNS)
    mine = ours("recommend", known, "recommend", model=trained.output)
    print(" ", trained.manifest["seconds"], mine.manifest["seconds"])
    mine.seconds += trained.seconds
    told(mine, mine.output / "recommendations")
    options = {"als": {"rank": int(os.environ.get("RANK", 10))}, "candidates": 100}
    command = [
        sys.executable,
        HERE / "peers/mllib_als.py",
        known,
        SCRATCH / "als",
        json.dumps(options),
    ]
    compare(mine, told(measure("ALS", command, SCRATCH, score=False), SCRATCH / "als"))


def crawler(log: Path, size: int = 10_000_000) -> None:
    """The log, and one more user who visits its items at random."""
    events, random = pd.read_csv(log, dtype={"user": str, "item": str}), np.random.default_rng(0)
    times = random.choice(events["time"], size)
    visits = {
        "user": "crawler",
        "item": random.choice(events["item"].unique(), size),
        "time": times,
    }
    pd.concat([events, pd.DataFrame(visits)]).to_parquet(both := SCRATCH / "crawled.parquet")
    defaults(both)


if __name__ == "__main__":
    main(__doc__, defaults, tuned, als, crawler)
