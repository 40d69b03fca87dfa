import numpy as np
import pytest

from spark_embed.config.settings import TextSettings
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.errors import InputError
from spark_embed.model.evaluate import evaluation
from spark_embed.model.evaluate.question_files import read_analogies, read_similarities
from spark_embed.model.query.vectors import Vectors


def test_scores_agree_with_gensim(gensim, sample_file):
    analogies, wordsim = map(sample_file, ("questions-words.txt", "wordsim353.tsv"))
    words = set(analogies.read_text().lower().split())
    words = sorted(words.union(*({a.lower(), b} for a, b in read_similarities(wordsim).words)))
    words = [word for word in words if word.isalpha() and word.islower()][::-1][:1100]
    matrix = np.random.default_rng(0).normal(size=(len(words), 4)).astype(np.float32)
    ours, theirs = Vectors(words, matrix, Tokenizer(TextSettings())), gensim.models.KeyedVectors(4)
    theirs.add_vectors(words, matrix)
    total = theirs.evaluate_word_analogies(analogies, restrict_vocab=900)[1][-1]
    scores = evaluation.analogies(ours, analogies, limit=900)
    assert scores["correct"] == len(total["correct"]) > 0
    assert scores["asked"] == len(total["correct"]) + len(total["incorrect"])
    rho = theirs.evaluate_word_pairs(wordsim)[1][0]
    assert evaluation.similarity(ours, wordsim)["spearman"] == pytest.approx(rho, abs=1e-3)


def vectors_of(**rows):
    return Vectors(list(rows), np.float32(list(rows.values())), Tokenizer(TextSettings()))


@pytest.mark.parametrize("seed", range(3))
def test_analogies_ignore_case_as_gensim_does(gensim, tmp_path, seed):
    random, stems = np.random.default_rng(seed), [f"w{letter}" for letter in "abcdefghijklmnop"]
    words = [*map(str, random.permutation(stems + [stem.title() for stem in stems[:8]]))]
    matrix = random.normal(size=(len(words), 3)).astype(np.float32)
    ours, theirs = (
        Vectors(words, matrix, Tokenizer(TextSettings(keep_case=True))),
        gensim.models.KeyedVectors(3),
    )
    theirs.add_vectors(words, matrix)
    lines = [" ".join(random.choice([*words, "WP"], 4)) for _ in range(600)]
    (path := tmp_path / "questions").write_text("\n".join([": one", *lines]))
    total = theirs.evaluate_word_analogies(path, restrict_vocab=20)[1][-1]
    scores = evaluation.analogies(ours, path, limit=20)
    assert scores["correct"] == len(total["correct"]) > 0
    assert scores["asked"] == len(total["correct"]) + len(total["incorrect"])


def test_a_bats_folder_asks_each_pair_with_each_other_and_takes_any_answer(tmp_path):
    vectors = vectors_of(
        cow=[1, 0, 0], calf=[1, 0, 1], hen=[0, 1, 0], chick=[0, 1, 1], pullet=[0, 1, 0.3]
    )
    (tmp_path / "3_kinds").mkdir()
    (tmp_path / "metadata.json").write_text("{}")
    (tmp_path / "3_kinds/E1 [young].txt").write_text(
        "cow\tcalf\nhen\tpullet/eft/chick\newe\tlamb\n"
    )
    scores = evaluation.analogies(vectors, tmp_path)
    assert list(scores["sections"]) == ["E1 [young]"]
    assert (scores["correct"], scores["asked"], scores["skipped"]) == (2, 2, 4)
    assert scores["first_skipped"] == {"words": ["cow", "calf", "ewe", "lamb"], "unknown": "ewe"}
    (tmp_path / "long.txt").write_text("a b\n" * 501)
    with pytest.raises(InputError, match="over 500 pairs"):
        read_analogies(tmp_path)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("cat dog 7.5\nsun moon 3\n", "1 2 3"),
        ("Pairs that we rated\ncat dog 7,5\nsun moon 3\n", "1 2 3"),
        ("\ufeff# comment\r\ncat\tdog\t7.5\r\n\r\nsun\tmoon\t3\r\n", "1 2 3"),
        ('My pairs\nA,B,Human (mean)\n"cat","dog",7.5\n,,\nsun, moon, 3', "A B Human (mean)"),
        (",a,b,rho\n0,cat,dog,7.5\n1,sun,moon,3\n", "a b rho"),
        ("7.5 cat dog\n3 sun moon\n", "2 3 1"),
        ("7.5 cat -- dog\n3 sun -- moon\n", "2 4 1"),
        ("1\tcat\tn\tdog\tn\t7.5\n2\tsun\tv\tmoon\tn\t3\n", "2 4 6"),
        ("cat\tdog\tV\t7.5\tsame\nsun\tmoon\tV\t3\tnone\n", "1 2 4"),
        ("cat\tdog\t7\t8\t7.5\nsun\tmoon\t5\t1\t3\n", "1 2 5"),
        ("a,b,r1,r2,mean\ncat,dog,1,2,7.5\nsun,moon,4,4,3\n", "a b mean"),
        ("sep=;\na;b;score\ncat;dog;7,5\nsun;moon;3\n", "a b score"),
        (
            "w1\tw2\tPOS\tSimLex999\tconc\ncat\tdog\tN\t7.5\t1\nsun\tmoon\tN\t3\t2\n",
            "w1 w2 SimLex999",
        ),
    ],
)
def test_layouts_of_a_similarity_file(tmp_path, text, columns):
    (tmp_path / "pairs").write_text(text, newline="")
    pairs = read_similarities(tmp_path / "pairs")
    assert (pairs.words, pairs.scores) == ([("cat", "dog"), ("sun", "moon")], [7.5, 3])
    assert " ".join(pairs.columns) == columns


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,item1,item2,score\n5,10,20,9\n8,30,40,2\n", [("10", "20"), ("30", "40")]),
        ("10 20 9\n30 40 2\n", [("10", "20"), ("30", "40")]),
        ("A7 20 9\n30 40 2\n50 60 1\n", [("A7", "20"), ("30", "40"), ("50", "60")]),
        ('"big\tnail 3"\t9\n"a"\t"b ""c"""\t2\n', [('"big', 'nail 3"'), ("a", 'b "c"')]),
    ],
)
def test_ids_and_stray_quotes_are_words(tmp_path, text, words):
    (tmp_path / "pairs").write_text(text)
    assert read_similarities(tmp_path / "pairs").words == words


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("cat dog 1 7.5\nsun moon 6 3\n", "1 2 4"),
        ("a,b,Ann,Bob\ncat,dog,1,7.5\nsun,moon,6,3\n", "a 2 bob"),
        ("p1 cat dog 7.5\np2 sun moon 3\n", "2 3 4"),
    ],
)
def test_unclear_columns_are_shown_and_can_be_named(tmp_path, text, wanted):
    (path := tmp_path / "pairs").write_text(text)
    for wrong in ([], ["1", "2", "9"], ["1", "1", "4"], ["4", "1", "2"]):
        with pytest.raises(InputError, match=r"\('cat'\).*--similarity-columns"):
            read_similarities(path, wrong)
    assert read_similarities(path, wanted.split())[:2] == (
        [("cat", "dog"), ("sun", "moon")],
        [7.5, 3],
    )


@pytest.mark.parametrize(
    "text",
    [
        "1 cat dog\n2 sun moon\n",
        "1 cat 7\n2 sun 3\n",
        "cat n 7\nrun v 2\n" * 3,
        "1 5 6 9\n2 7 8 3\n",
        "cat;dog;1,200\nsun;moon;900\n",
    ],
)
def test_no_score_is_guessed(tmp_path, text):
    (tmp_path / "pairs").write_text(text)
    with pytest.raises(InputError, match=r"does not show|decimals or thousands"):
        read_similarities(tmp_path / "pairs")


def test_tags_are_removed_only_for_a_model_without_them(tmp_path):
    (path := tmp_path / "pairs").write_text("ox-n cow-n 9\nox-n fly-v 1\nox-n elk-n 7\n")
    bare = evaluation.similarity(vectors_of(ox=[1, 0], cow=[1, 1], fly=[0, 1]), path)
    assert (bare["spearman"], bare["tags_removed"]) == (1, True)
    assert bare["first_skipped"] == {"words": ["ox", "elk"], "unknown": "elk"}
    tagged = evaluation.similarity(vectors_of(ox_n=[1, 0], cow_n=[0, 1], fly_v=[1, 1]), path)
    assert (tagged["spearman"], tagged["tags_removed"]) == (-1, False)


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
