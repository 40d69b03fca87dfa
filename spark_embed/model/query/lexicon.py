"""Finding a word that a user typed."""

import difflib
import unicodedata
from itertools import islice

import numpy as np
import regex

from spark_embed.corpus.text.phrases import JOINT
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.errors import InputError
from spark_embed.model.query.own_words import OwnWords
from spark_embed.progress import log
from spark_embed.terminal import shown

# Between letters, a hyphen, an underscore or an apostrophe is only a way to spell.
_JOINS = regex.compile(r"(?<=[\p{L}\p{M}])[\p{Pd}_'\u2018\u2019](?=\w)")
_SIGN = regex.compile(r"[\p{P}\p{S}]")
_SUGGESTIONS = 5


def spelling(word: str, tokenizer: Tokenizer) -> str:
    return JOINT.join(tokenizer.split(word))


def _signs(word: str) -> set[str]:
    return set(_SIGN.findall(_JOINS.sub("", unicodedata.normalize("NFKC", word))))


class Lexicon:
    """`words` are in the order of their rows, most frequent first."""

    def __init__(self, words: list[str], tokenizer: Tokenizer):
        self.words, self.tokenizer = words, tokenizer
        self._rows = {word: row for row, word in enumerate(words)}

    def find(self, word: str) -> int | None:
        """A word's row. One that is not there as typed is tokenized: New York is new_york.

        A spelling that loses a sign is another word: C++ is not c, and -7 is not 7.
        """
        if word in self._rows:
            return self._rows[word]
        spellings = [spelling(word, self.tokenizer)]
        if isinstance(self.tokenizer, OwnWords):
            joined = JOINT.join(word.split())
            spellings = [joined, word.lower(), joined.lower(), *spellings, spellings[0].lower()]
        for spelled in spellings:
            if spelled and spelled in self._rows and _signs(word) <= set(spelled):
                return self._rows[spelled]
        return None

    def rows_of(self, tokens: list[str]) -> np.ndarray:
        """Of tokens as they stand; -1 for an unknown one."""
        return np.array([self._rows.get(token, -1) for token in tokens], np.int32)

    def as_unseen(self, word: str) -> str:
        """How a word that is not found would be spelled in the vocabulary."""
        if isinstance(self.tokenizer, OwnWords):
            return word if self.tokenizer.keeps_case else word.lower()
        spelled = spelling(word, self.tokenizer)
        if spelled and _signs(word) <= set(spelled):
            return spelled
        return JOINT.join((word.lower() if spelled == spelled.lower() else word).split())

    def row(self, word: str) -> int:
        if (row := self.find(word)) is None:
            near = shown(", ".join(self._near(word)))
            remedy = f"Near spellings: {near}." if near else "Try a more frequent word."
            raise InputError(f"{word!r} is not in the vocabulary. {remedy}")
        if (found := self.words[row]) != word:
            say = log.info if found == word.lower() else log.warning
            say("%r is taken as %r.", word, found)
        return row

    def _near(self, word: str) -> list[str]:
        """The word in another case or with a tag (bank_NOUN, /c/en/bank), then similar ones."""
        tagged = regex.compile(rf"(?i)(.*/)?{regex.escape(word)}([_|/#:].*)?")
        near = [*islice(filter(tagged.fullmatch, self.words), _SUGGESTIONS)]
        if (spelled := spelling(word, self.tokenizer)) in self._rows:
            near.append(spelled)
        near += difflib.get_close_matches(word.lower(), self.words[:100_000], _SUGGESTIONS, 0.75)
        return list(dict.fromkeys(filter(None, near)))[:_SUGGESTIONS]

    def __contains__(self, word: str) -> bool:
        return self.find(word) is not None

    def __len__(self) -> int:
        return len(self.words)
