import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_embed.settings import TextSettings
from spark_embed.text.tokenizer import Tokenizer

WORDS, WHITESPACE = (Tokenizer(TextSettings(tokenizer=name)) for name in ("words", "whitespace"))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hello, WORLD! well-known 3rd", "hello world well known 3rd"),
        (unicodedata.normalize("NFD", "Café ÜBER"), "café über"),
        ("don\u2019t don't 'quoted'", "don't don't quoted"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("我爱NLP。", "我 爱 nlp"),
        ("no\u00a0break soft\u00adhyphen zero\u200bwidth", "no break softhyphen zero width"),
        ("İstanbul ΟΔΟΣ ﬁne Acme™", "istanbul οδος fine acme"),
        ("null NaN \u2764\ufe0f", "null nan"),
    ],
)
def test_words(text, tokens):
    assert WORDS(text) == tokens.split()


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ({"keep_case": True}, "The C 3 e mail Été"),
        ({"stop_words": ["THE", "e\u0301te\u0301"]}, "c 3 e mail"),
        ({"numbers": "drop"}, "the c e mail été"),
        ({"numbers": "mask", "tokenizer": "whitespace"}, "The C++ <num> e-mail, Été"),
        ({"token_pattern": r"(\p{L}|[-+])*"}, "the c++ e-mail été"),
    ],
)
def test_options(options, tokens):
    tokenizer, text = Tokenizer(TextSettings(**options)), "The C++ 3 e-mail, Été"
    words, ids, _ = tokenizer.encode_texts([text])
    assert tokenizer(text) == words.take(ids).to_pylist() == tokens.split()


def test_whitespace_keeps_tokens_as_they_stand():
    assert WHITESPACE(" <unk>\tNew-York,\u00a0</s> ") == ["<unk>", "New-York,", "</s>"]


@pytest.mark.parametrize("tokenizer", [WORDS, WHITESPACE])
@given(st.lists(st.text() | st.text("aB '.é\u0301中\t"), min_size=1))
def test_bulk_and_single_agree(tokenizer, texts):
    words, ids, lengths = tokenizer.encode(pa.array(["sliced off", *texts])[1:])
    documents = [words.take(part).to_pylist() for part in np.split(ids, np.cumsum(lengths)[:-1])]
    assert documents == [tokenizer(text) for text in texts]
