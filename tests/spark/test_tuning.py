import tomllib

import pandas as pd
import pytest

import spark_embed
from spark_embed.config.settings import for_stage
from spark_embed.errors import InputError
from spark_embed.tuning.space import Space

FLAGS = "--item-column", "item", "--group-by", "user", "--order-by", "time", "--dim", 8


def test_a_search_resumes_and_its_config_describes_its_model(run, log_file, tmp_path):
    command = "tune", log_file, *FLAGS, "--method", "svd", "--output", (out := tmp_path / "out")
    assert run(*command, "--budget", "1s")[0] == 0
    first, read = pd.read_csv(out / "trials.csv"), (out / "tokens/manifest.json").stat().st_mtime
    assert run(*command, "--trials", 2)[0] == 0
    trials = pd.read_csv(out / "trials.csv")
    assert (len(first), len(trials)) == (1, 2) and trials["seconds"][0] == first["seconds"][0]
    assert trials["score"].max() > 50 and (out / "tokens/manifest.json").stat().st_mtime == read
    config = tomllib.loads((out / "best.toml").read_text())
    options = {name.replace("-", "_"): value for name, value in config.items()}
    manifest = spark_embed.load(out / "model").manifest
    assert options.items() <= manifest["settings"].items() and for_stage("train", options).dim == 8
    assert manifest["counts"]["tokens"] == len(pd.read_csv(log_file))
    status, _, told = run(*command, "--window", 3)
    assert status == 2 and "other options" in told


def test_text_is_tuned_on_question_files(spark, topics_file, tmp_path):
    (pairs := tmp_path / "pairs").write_text("t0w0 t0w1 9\nt0w0 t1w1 1\nt2w0 t2w1 9\nt3w0 t1w1 1")
    with pytest.raises(InputError, match="nothing to score"):
        spark_embed.tune(topics_file, tmp_path / "out")
    with pytest.raises(InputError, match="holds other files"):
        spark_embed.tune(topics_file, tmp_path, similarity=pairs)
    tuned = spark_embed.tune(topics_file, tmp_path / "out", trials=1, similarity=pairs, dim=10)
    assert tuned.score == 100 and tuned.model.manifest["settings"]["dim"] == 10


def test_a_drawn_point_keeps_only_what_its_method_uses():
    space = Space({"window": 4}, {"item_column": "i", "order_by": "t"}, 1000, for_items=True)
    drawn = {"epochs": 7, "matrix": "log", "smoothing": 0.5, "power": 1.0, "dim": 512}
    assert space.options(drawn | {"method": "svd"}) == {
        "dim": 500,
        "matrix": "log",
        "method": "svd",
        "power": 1,
    }
    assert space.options(drawn | {"method": "skipgram"}) == {
        "dim": 500,
        "epochs": 7,
        "method": "skipgram",
    }
    assert "window" not in space.ranges()
    assert Space({"epochs": 3}, {}, 1000, for_items=False).methods == ["skipgram", "cbow"]
