"""The text in portions, each of which needs no more of the model than a task can hold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_embed.config.settings import TextSettings
from spark_embed.corpus.numbering import Numbering, numbers
from spark_embed.corpus.pieces import Piece
from spark_embed.corpus.text.tokenized import Tokenized
from spark_embed.corpus.text.tokenizer import Tokenizer
from spark_embed.corpus.vocabulary import Vocabulary
from spark_embed.engine.adapter import Shared
from spark_embed.engine.messages import Message
from spark_embed.kernels.ngrams import Hasher
from spark_embed.model.query.own_words import OwnWords, word_set


class Portion(Message):
    """Documents of one piece, in their order."""

    piece: int
    portion: int  # the number of the first
    text: Tokenized
    ids: np.ndarray  # of its distinct words in the vocabulary, or -1
    documents: np.ndarray  # their numbers in the corpus
    keys: pa.Array  # the columns that are carried through, if any

    @property
    def unseen(self) -> pa.Array:
        return self.text.words.filter(pa.array(self.ids < 0))

    def only(self, is_wanted: np.ndarray) -> "Portion":
        """Some of the documents, and just their words."""
        words, tokens, lengths = self.text
        tokens, documents = tokens[np.repeat(is_wanted, lengths)], self.documents[is_wanted]
        is_used = np.bincount(tokens, minlength=len(words)) > 0
        text = Tokenized(words, tokens, lengths[is_wanted]).without(~is_used)
        keys = self.keys.filter(pa.array(is_wanted)) if len(self.keys) else self.keys
        return Portion(self.piece, int(documents[0]), text, self.ids[is_used], documents, keys)


@dataclass(frozen=True)
class Cutter:
    """Finishes the tokens as the model's own tokenizer does, and finds them in its vocabulary."""

    trained: Mapping[str, Any]  # the model's settings
    reading: TextSettings
    recuts: bool  # text that is only cut at white space, for an imported model
    vocabulary: Shared[Vocabulary]
    numbering: Shared[Numbering]
    most_rows: int

    def __call__(self, pieces: Iterator[Piece], step: int = 1) -> Iterator[Portion]:
        """Of every step-th document."""
        words = self.vocabulary.value
        if self.recuts:
            finished = OwnWords(self.trained, word_set(words.words)).recut
        else:
            finished = Tokenizer(self.reading, words.phrases).joined
        for piece in pieces:
            text, own = finished(piece.text), numbers(self.numbering.value[piece.piece])
            whole = Portion(piece.piece, int(own[0]), text, words.ids(text.words), own, piece.keys)
            if (is_wanted := own % step == 0).any():
                yield from self._split(whole if step == 1 else whole.only(is_wanted))

    def _split(self, part: Portion) -> Iterator[Portion]:
        rows, size = np.count_nonzero(part.ids >= 0), len(part.documents)
        if hasher := Hasher.of(self.trained):  # at most an n-gram of each length at each byte
            letters = pc.sum(pc.binary_length(part.unseen)).as_py() or 0
            rows += letters * (hasher.max_n - hasher.min_n + 1)
        if rows <= self.most_rows or size == 1:
            yield part
            return
        is_early = np.arange(size) < size // 2
        for half in is_early, ~is_early:
            yield from self._split(part.only(half))
