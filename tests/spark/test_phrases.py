from collections import Counter

import pandas as pd
import pytest
from corpora import planted_topics

import spark_embed
from spark_embed.config.settings import TextSettings
from spark_embed.corpus.text.tokenizer import Tokenizer


@pytest.mark.parametrize(("score", "connectors"), [("mikolov", ""), ("npmi", "of,the,and")])
def test_two_passes_agree_with_gensim(gensim, sample_file, spark, score, connectors):
    news = sample_file("lee_background.cor")
    threshold = 30 if score == "mikolov" else 0.4
    options = dict(phrase_score=score, phrase_threshold=threshold, connectors=connectors)
    output = spark_embed.phrases(news, phrases=2, min_count=1, **options)
    table = pd.read_parquet(f"{output.path}/phrases")
    text = list(map(Tokenizer(TextSettings()), news.read_text().splitlines()))
    for number in (1, 2):
        scoring = "default" if score == "mikolov" else "npmi"
        # A joint of its own for each pass keeps gensim from splitting the earlier phrases.
        peer = gensim.models.Phrases(
            text,
            5,
            0.4,
            delimiter="+-"[number - 1],
            scoring=scoring,
            connector_words=connectors.split(","),
        )
        # gensim multiplies by its number of entries where Mikolov multiplies by the tokens.
        scale = peer.corpus_word_count / len(peer.vocab) if score == "mikolov" else 1
        peer.threshold = threshold / scale
        expected = {joined(name): value * scale for name, value in peer.export_phrases().items()}
        found = table[table["pass"] == number].groupby("phrase")["score"].max()
        assert found.to_dict().keys() == expected.keys() and len(expected) > 20
        assert number == 2 or found.to_dict() == pytest.approx(expected)
        text = list(peer[text])
    text = [[joined(word) for word in line] for line in text]
    words = pd.read_parquet(f"{output.path}/vocabulary").set_index("word")["count"]
    assert words.to_dict() == Counter(word for line in text for word in line)
    rows = output["tokens"].sort("document").collect()
    assert [list(words.index[row.ids]) for row in rows] == text


def joined(word):
    return word.replace("+", "_").replace("-", "_")


def test_a_model_remembers_its_phrases(spark, tmp_path):
    names = [f"t{n}w0 New York t{n}w1 Osama bin Laden t{n}w2" for n in range(8)] * 4
    (news := tmp_path / "news").write_text("\n".join([*planted_topics(), *names]))
    staged = spark_embed.train(spark_embed.phrases(news, phrases=2), dim=8, epochs=1, rounds=1)
    direct = spark_embed.train(news, phrases=2, dim=8, epochs=1, rounds=1)
    vectors = spark_embed.load(staged)
    assert (vectors.matrix == spark_embed.load(direct).matrix).all()
    assert vectors.tokenizer("From New York to Osama bin Laden") == [
        "from",
        "new_york",
        "to",
        "osama_bin_laden",
    ]
    assert vectors.words[vectors.row("New York")] == "new_york"


def test_text_without_phrases_stays_as_it_is(spark, topics_file):
    output = spark_embed.phrases(topics_file, phrases=2)
    assert output["phrases"].count() == 0 and output["vocabulary"].count() == 98
    assert spark_embed.cooccur(output).manifest["counts"]["phrases"] == 0
