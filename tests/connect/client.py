"""Every stage and the estimator on one session: URL FOLDER CASE [refusing]. Prints digests."""

import hashlib
import json
import os
import sys

import pytest
from corpora import planted_topics
from pyspark.errors import AnalysisException

import spark_embed
from spark_embed.engine.adapter import locate
from spark_embed.engine.classic.session import start
from spark_embed.engine.connect import server
from spark_embed.ml import Word2Vec, Word2VecModel

SIZE = {"dim": 8, "partitions": 4}


def digest(frame):
    return hashlib.sha256(repr(sorted(map(repr, frame.collect()))).encode()).hexdigest()


def texts(spark):
    return spark.createDataFrame([(line,) for line in planted_topics()], "text string")


def estimator(spark, root):
    fitted = Word2Vec(inputCol="text", outputCol="v", vectorSize=8, numPartitions=2, rounds=2)
    fitted.save(f"{root}/estimator")
    model = Word2Vec.load(f"{root}/estimator").fit(texts(spark))
    model.save(f"{root}/saved")
    loaded = Word2VecModel.load(f"{root}/saved")
    return {
        "transform": digest(loaded.transform(texts(spark)).selectExpr("text", "string(v)")),
        "synonyms": digest(loaded.findSynonyms("t1w1", 3)),
    }


def quick(spark, root):
    """The quoted line breaks would be misread if Spark cut the file."""
    broken = texts(spark).selectExpr("replace(text, 't1w1 ', 't1w1\n') text").coalesce(1)
    broken.write.csv(f"{root}/text", header=True)
    model = spark_embed.train(f"{root}/text", f"{root}/svd", method="svd", tolerance=1, **SIZE)
    try:
        spark_embed.train(f"{root}/text/*.csv", min_count=10**6)
    except spark_embed.InputError as error:
        refusal = str(error)
    return {"svd": digest(model["vectors"]), "counts": model.manifest["counts"], "bad": refusal}


def stages(spark, root):
    texts(spark).coalesce(1).write.text(f"{root}/text", "gzip")
    made = {"tokens": spark_embed.tokenize(f"{root}/text", f"{root}/tokens")}
    made["phrases"] = spark_embed.phrases(texts(spark), phrase_threshold=1)
    made["cooccurrence"] = spark_embed.cooccur(made["tokens"])
    made["pmi"] = spark_embed.pmi(made["cooccurrence"])
    glove = spark_embed.train(made["cooccurrence"], method="glove", epochs=2, **SIZE)
    model = spark_embed.train(f"{root}/tokens", f"{root}/model", rounds=2, **SIZE)
    assert spark_embed.train(f"{root}/tokens", model, rounds=2, **SIZE).manifest == model.manifest
    made["vectors"] = spark_embed.combine(model, vectors="sum")
    made["drift"] = spark_embed.align(glove, align_to=model)
    made["documents"] = spark_embed.embed(f"{root}/text", model=model)
    made["neighbors"] = spark_embed.nearest(model)
    return {table: digest(result[table].drop("source")) for table, result in made.items()}


def events(spark, root):
    log = spark.range(900).selectExpr("id % 90 user", "(id % 90 + id div 90) % 40 item", "id time")
    columns = {"item_column": "item", "group_by": "user", "order_by": "time"}
    model = spark_embed.train(log, f"{root}/model", hold_out="last", tolerance=1, **columns)
    (scores,) = spark_embed.evaluate(model, events=log)["events"].values()
    lists = spark_embed.recommend(log, model=model)["recommendations"]
    walks = spark_embed.tokenize(log, edges="user,item", walks=2)["tokens"]
    return [scores["hit_rate"], digest(lists), digest(walks)]


def globs(spark, root):
    """Spark's own listing would skip `_b.txt`, and would not show the table's log."""
    for name in "a.txt", "_b.txt", ".c.txt", "table/_delta_log/0.json", "table/d.txt":
        locate(spark, f"{root}/text/{name}").write(name.encode() + b" word")
    counts = spark_embed.tokenize(f"{root}/text/*.txt", min_count=1).manifest["counts"]
    assert (counts["files"], counts["documents"]) == (2, 2), counts
    with pytest.raises(spark_embed.InputError, match="is a table with a log"):
        spark_embed.tokenize(f"{root}/text/t*")
    return counts


def refuse_as_a_serverless_platform_does(spark):
    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] This is not supported.")

    def get(*arguments):
        is_for_pyspark = sys._getframe(1).f_globals["__name__"].startswith("pyspark.")
        return usual(*arguments) if is_for_pyspark else refuse()

    conf = type(spark.conf)
    usual, conf.get, conf.set, conf.unset = conf.get, get, refuse, refuse
    for name in ("cache", "persist", "checkpoint", "localCheckpoint"):
        setattr(type(spark.range(1)), name, refuse)


if __name__ == "__main__":
    url, root, case, *refusing = sys.argv[1:]
    session = start(url)
    server.INLINE_BYTES = 2000  # so that some values go each way
    if refusing:
        os.environ["SPARK_EMBED_TMPDIR"] = root
        refuse_as_a_serverless_platform_does(session)
    print(json.dumps(globals()[case](session, root)))
