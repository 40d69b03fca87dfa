from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath

from spark_embed.errors import InputError
from spark_embed.settings import TextSettings
from spark_embed.text.tokenizer import Tokenizer
from spark_embed.vectors.model import Vectors
from spark_embed.vectors.quality import evaluation
from spark_embed.vectors.quality.question_files import read_analogies, read_similarities

ANALOGIES, WORDSIM = Path(datapath("questions-words.txt")), Path(datapath("wordsim353.tsv"))


def test_scores_agree_with_gensim():
    words = set(ANALOGIES.read_text().lower().split())
    words = sorted(words.union(*({a.lower(), b} for a, b, _ in read_similarities(WORDSIM))))
    words = [word for word in words if word.isalpha() and word.islower()][::-1][:1100]
    matrix = np.random.default_rng(0).normal(size=(len(words), 4)).astype(np.float32)
    ours, theirs = Vectors(words, matrix, Tokenizer(TextSettings())), KeyedVectors(4)
    theirs.add_vectors(words, matrix)
    total = theirs.evaluate_word_analogies(ANALOGIES, restrict_vocab=900)[1][-1]
    scores = evaluation.analogies(ours, ANALOGIES, limit=900)
    assert scores["correct"] == len(total["correct"]) > 0
    assert scores["asked"] == len(total["correct"]) + len(total["incorrect"])
    rho = theirs.evaluate_word_pairs(WORDSIM)[1][0]
    assert evaluation.similarity(ours, WORDSIM)["spearman"] == pytest.approx(rho, abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "cat dog 7.5\nsun moon 3\n",
        "\ufeff# comment\r\ncat\tdog\t7.5\r\n\r\nsun\tmoon\t3\r\n",
        'My pairs\nWord 1,Word 2,Human (mean)\n"cat","dog",7.5\n,,\nsun, moon, 3',
        ",a,b,score\n0,cat,dog,7.5\n1,sun,moon,3\n",
        "7.5 cat dog\n3 sun moon\n",
        "a;b;score\ncat;dog;7,5\nsun;moon;3\n",
        "word1\tword2\tPOS\tSimLex999\tconc\ncat\tdog\tN\t7.5\t1\nsun\tmoon\tN\t3\t2\n",
    ],
)
def test_layouts_of_a_similarity_file(tmp_path, text):
    (tmp_path / "pairs").write_text(text, newline="")
    assert read_similarities(tmp_path / "pairs") == [("cat", "dog", 7.5), ("sun", "moon", 3)]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_analogies, ": s\na b c\n"),
        (read_similarities, "a b 1\nc d x\n"),
        (read_similarities, "a,b,score\nc,d,\ne,f,1\ng,h,2\n"),
    ],
)
def test_a_broken_line_is_named(tmp_path, read, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match="line 2"):
        read(tmp_path / "file")


def test_neighbours_stay_within_bounds_and_survive_a_zero_vector():
    matrix = np.float32([[0.1, 0.7], [0.3, 2.1], [0, 0], [-1, -7]])
    vectors = Vectors(["café", "twin", "zero", "far"], matrix, Tokenizer(TextSettings()))
    found = vectors.neighbors("CAFE\u0301")
    assert [word for word, _ in found] == ["twin", "zero", "far"]
    assert all(-1 <= cosine <= 1 for _, cosine in found)
    with pytest.raises(InputError, match="Near spellings: twin"):
        vectors.neighbors("twim")
