"""Cutting text for an imported model, whose tokenizer is not known but whose words are."""

from bisect import bisect_left
from collections.abc import Container, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import regex

from spark_embed.config.settings import TextSettings
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.corpus.text.tokenizer import Tokenizer

# Punctuation that stands around a word, and not that which makes C#, @name or -7.
_AROUND = regex.compile(r"(?V1)^[\p{P}--[#@_%\-]]+|(?<![\p{P}--[#@_%\-]])[\p{P}--[#@_%\-]]+$")
_LARGEST_SET = 1 << 20


class _Hashes:
    """A set of words in 8 bytes each. A stranger passes for one of 20M words once in 10^12."""

    def __init__(self, words: pa.Array):
        some = (words[start : start + 65_536].to_pylist() for start in range(0, len(words), 65_536))
        self._hashes = np.sort(np.fromiter(map(hash, chain.from_iterable(some)), np.int64)).data

    def __contains__(self, word: object) -> bool:
        place = bisect_left(self._hashes, code := hash(word), 0, len(self._hashes) - 1)
        return self._hashes[place] == code


def word_set(words: pa.Array) -> Container[str]:
    """Python's own is quicker, but takes over 100 bytes for each word."""
    return _Hashes(words) if len(words) > _LARGEST_SET else set(words.to_pylist())


class OwnWords(Tokenizer):
    """What stands between spaces is a token if the model has it. Its tokenizer cuts the rest."""

    def __init__(self, stored: Mapping[str, Any], known: Container[str]):
        self._known, self._cutter = known, Tokenizer(TextSettings.within(stored))
        self.keeps_case = bool(stored.get("keep_case"))
        super().__init__(TextSettings(tokenizer="whitespace"))

    def split(self, text: str) -> list[str]:
        return [token for piece in super().split(text) for token in self._own(piece)]

    def encode(self, texts: pa.StringArray) -> Tokenized:
        return self.recut(super().encode(texts))

    def recut(self, text: Tokenized) -> Tokenized:
        """From text that is cut at white space. Each distinct piece is looked at once."""
        pieces = pa.array(map(self._own, text.words.to_pylist()), pa.list_(pa.string()))
        words = pieces.values.dictionary_encode()
        tokens = pa.ListArray.from_arrays(pieces.offsets, words.indices).take(text.ids)
        ends = tokens.offsets.to_numpy()[np.append(0, np.cumsum(text.lengths))]
        return Tokenized(words.dictionary, tokens.values.to_numpy(), np.diff(ends))

    def _own(self, piece: str) -> list[str]:
        if word := self._cased(piece) or self._cased(_AROUND.sub("", piece)):
            return [word]
        return [self._cased(token) or token for token in self._cutter.split(piece)]

    def _cased(self, word: str) -> str | None:
        if word in self._known:
            return word
        return word.lower() if word.lower() in self._known else None
