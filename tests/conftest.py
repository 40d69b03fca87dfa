import sys
from pathlib import Path

import pytest
from corpora import inflected_topics, planted_topics, ring_log
from hypothesis import HealthCheck, settings

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.register_profile(
    "emulated", settings.get_profile("quick"), max_examples=5, suppress_health_check=[*HealthCheck]
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    from spark_embed.engine.classic import session

    return session.start("local[2]")


@pytest.fixture(scope="session")
def topics_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "topics.txt"
    path.write_text("\n".join(planted_topics()))
    return path


@pytest.fixture(scope="session")
def model(spark, topics_file, tmp_path_factory):
    """A finished skip-gram model that tests only read."""
    import spark_embed

    output = tmp_path_factory.mktemp("model") / "model"
    return spark_embed.train(topics_file, output, dim=20, partitions=3, rounds=3, sample=0)


@pytest.fixture
def a_replica_for_each_core(monkeypatch):
    """The cost model would give a tiny corpus one replica, whatever the cores."""
    from spark_embed.training.word2vec.estimate import Estimate

    monkeypatch.setattr(Estimate, "seconds", lambda self, plan, cores: 1 / plan.replicas)


@pytest.fixture
def run(spark, capsys, monkeypatch):
    """Run the command in this process, on the tests' session: (status, stdout, stderr)."""
    from spark_embed.cli.main import main
    from spark_embed.engine.classic import session

    monkeypatch.setattr(session, "start", lambda master=None: spark)

    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, *capsys.readouterr()

    return command


@pytest.fixture(scope="session")
def subword_model(spark, tmp_path_factory):
    """One with subwords, of `inflected_topics`."""
    import spark_embed

    folder = tmp_path_factory.mktemp("subwords")
    (folder / "text.txt").write_text("\n".join(inflected_topics()))
    options = {"dim": 12, "partitions": 3, "rounds": 3, "sample": 0, "buckets": 50_000}
    return spark_embed.train(folder / "text.txt", folder / "model", subwords=True, **options)


@pytest.fixture(scope="session")
def log_file(tmp_path_factory):
    ring_log().to_csv(path := tmp_path_factory.mktemp("log") / "log.csv", index=False)
    return path


@pytest.fixture(scope="session")
def item_model(spark, log_file):
    """Of `ring_log`, without each user's last event."""
    import spark_embed

    columns = {"item_column": "item", "group_by": "user", "order_by": "time"}
    return spark_embed.train(log_file, log_file.parent / "model", hold_out="last", **columns)


@pytest.fixture
def gensim():
    """An independent judge, which also brings sample files that other programs wrote."""
    pytest.importorskip("gensim.test.utils", reason="needs gensim: run `make test-gensim`")
    return sys.modules["gensim"]


@pytest.fixture
def sample_file(gensim):
    return lambda name: Path(gensim.test.utils.datapath(name))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in (item for item in items if "gensim" in item.fixturenames):
        item.add_marker("gensim")
