"""Every setting, with its default, its help and its check, once.

The command line, config files and Python functions all build these frozen dataclasses.
Older manifests lack a new setting, so its default must mean what was done before it existed.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import regex

from spark_embed.config import defaults
from spark_embed.config.events import ChoiceSettings, LinkSettings, RankingSettings
from spark_embed.config.fields import Settings, Words, option, same
from spark_embed.config.reading import ReadSettings
from spark_embed.errors import InputError

MAX_VOCABULARY = 20_000_000
MAX_SOFTMAX_WORDS = 20_000
EXPORT_FORMATS = "word2vec-text", "word2vec-binary", "glove", "projector", "fasttext"
ANALOGY_WORDS = 30_000
MAX_DIM = 4096
MAX_NGRAM, MAX_BUCKETS = 20, 50_000_000
MAX_WINDOW = 1000
MAX_RECORD_BYTES = 256 << 20
MAX_TOKEN_BYTES = 100_000

Loss = Literal["negative", "hierarchical", "softmax"]
Weighting = Literal["uniform", "linear", "harmonic"]
Mix = Literal["word", "context", "sum", "mean", "concat"]
_PMI = {"matrix": ("ppmi", "pmi")}
_PHRASES = {"phrases": range(1, 6)}
_NEGATIVE = {"loss": ("negative",)}
_WORDS = {"tokenizer": ("words",)}
_NORMALIZING: dict[str, Any] = {"tokenizer": ("words", "social")}
_SUBWORDS = {"subwords": (True,)}
_FITTING = {"pooling_from": (None,)}
_SIF: dict[str, Any] = _FITTING | {"pooling": ("sif",)}
_OF_DOCUMENTS = "source", "position", "known_tokens", "composed_tokens", "vector"
_SYMMETRIC = {"side": ("symmetric",)}
_DOCUMENTS = {"item_column": (None,)}
_SLIDING = {"whole_row": (False,)}
_BOTH_SIDES: dict[str, Any] = {"method": ("skipgram", "cbow")}


@dataclass(frozen=True, kw_only=True)
class TextSettings(LinkSettings, ReadSettings):
    tokenizer: Literal["words", "whitespace", "social"] = option(
        "words",
        "`words` normalizes Unicode, lower-cases and drops punctuation; `social` also keeps emoji, "
        "hashtags, mentions, URLs and codes whole; `whitespace` takes tokens as they stand.",
    )
    keep_case: bool = option(False, "Do not lower-case.", only=_NORMALIZING)
    case_rules: Literal["default", "turkish"] = option(
        "default",
        "`turkish` lower-cases I to a dotless i.",
        only=_NORMALIZING | {"keep_case": (False,)},
    )
    segmented: bool | None = option(
        None,
        "Whether Chinese, Japanese, Thai or Vietnamese is cut into words already.",
        only=_NORMALIZING | {"token_pattern": (None,)},
    )
    token_pattern: str | None = option(
        None, "A regular expression for tokens, matched within each word.", only=_WORDS
    )
    stop_words: Words = option((), "Words to leave out: a file, or a list with commas.")
    numbers: Literal["keep", "drop", "mask"] = option(
        "keep", "What becomes of a token of digits; `mask` makes it <num>."
    )
    min_count: int = option(5, "Drop words that occur less often.", 1)
    max_vocab: int | None = option(None, "Keep only this many words.", 2, MAX_VOCABULARY)
    phrases: int = option(0, "Passes that join words into phrases, such as new_york.", 0, 5)
    phrase_score: Literal["mikolov", "npmi"] = option(
        "mikolov", "How phrases are scored.", only=_PHRASES
    )
    phrase_threshold: float | None = option(
        None, "Phrases score above this; by default 100, or 0.5 for npmi.", -1, only=_PHRASES
    )
    phrase_min_count: int = option(
        5, "Rarer pairs are no phrases; Mikolov's score subtracts it.", 1, only=_PHRASES
    )
    connectors: Words = option(
        (), "Words that may stand inside a phrase: a file, or a list with commas.", only=_PHRASES
    )

    @property
    def row_columns(self) -> dict[str, list[str]]:
        return super().row_columns or self.link_columns

    @property
    def threshold(self) -> float:
        usual = 100 if self.phrase_score == "mikolov" else 0.5
        return usual if self.phrase_threshold is None else self.phrase_threshold

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.link_columns) + bool(self.item_column) > 1:
            raise InputError("A row is one thing. Give one of --item-column, --edges and --pairs.")
        if self.phrase_score == "npmi" and self.threshold >= 1:
            raise InputError("NPMI is at most 1. Set --phrase-threshold below that.")
        try:
            regex.compile(self.token_pattern or "")
        except regex.error as error:
            raise InputError(f"--token-pattern is not valid: {error}. Mend it.") from None


@dataclass(frozen=True, kw_only=True)
class PhraseSettings(TextSettings):
    phrases: int = option(1, "Passes; each can double the length of a phrase.", 1, 5)


@dataclass(frozen=True, kw_only=True)
class WindowSettings(TextSettings):
    window: int = option(5, "Context words on each side.", 1, MAX_WINDOW, only=_SLIDING)
    whole_row: bool = option(False, "Every token of a document is a context, as in a basket.")
    sample: float = option(1e-4, "Thin out words above this frequency; 0 keeps all.", 0, 1)
    seed: int = option(1, "Seed of every random choice.", 0, 2**63 - 1)
    partitions: int | None = option(
        None, "Replicas or blocks; by default, from the cores and the corpus.", 1, 4096
    )


@dataclass(frozen=True, kw_only=True)
class CountSettings(WindowSettings):
    sample: float = same(WindowSettings, "sample", 0.0)
    side: Literal["symmetric", "left", "right"] = option("symmetric", "Where contexts are taken.")
    weighting: Weighting = option(
        "linear", "Weight at distance d in a window w: 1, (w - d + 1) / w, or 1 / d.", only=_SLIDING
    )
    left_weight: float = option(
        1.0, "What an earlier context weighs beside a later one.", 0.05, 1, only=_SYMMETRIC
    )
    min_weight: float = option(0.0, "Drop cells whose summed weight is lower.", 0)


@dataclass(frozen=True, kw_only=True)
class PmiSettings(CountSettings):
    matrix: Literal["ppmi", "pmi"] = option(
        "ppmi", "What a cell holds: positive PMI, PMI or, for SVD, log(1 + weight) or weight."
    )
    smoothing: float = option(0.75, "Context counts are raised to this power.", 0, 1, only=_PMI)
    shift: float = option(1.0, "Subtract the log of this from PMI.", 1e-9, only=_PMI)


@dataclass(frozen=True, kw_only=True)
class MixSettings(Settings):
    vectors: Mix = option("word", "Which matrix, or which mix of the two, gives the vectors.")


@dataclass(frozen=True, kw_only=True)
class AlignSettings(Settings):
    align_to: str | None = option(
        None, "Rotate the vectors onto this model's, or onto those that this pointer names."
    )
    align_if_exists: bool = option(False, "Go on without aligning if --align-to does not exist.")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(RankingSettings, AlignSettings, MixSettings, WindowSettings):
    dim: int = option(100, "Length of a vector.", 1, MAX_DIM)

    @property
    def has_contexts(self) -> bool:
        """Whether each word has a context vector as well."""
        return True


@dataclass(frozen=True, kw_only=True)
class DescentSettings(ModelSettings):
    learning_rate: float | None = option(
        None, "First step size; by default, one that suits the method and the loss.", 1e-6, 1000
    )
    init_from: str | None = option(None, "Continue this model, and add the text's new words.")
    decay: float = option(1.0, "With --init-from, multiply the old counts by this.", 0, 1)

    @property
    def first_rate(self) -> float:
        return self.learning_rate or 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decay != 1 and not self.init_from:
            raise InputError("--decay has no effect without --init-from. Remove it.")


@dataclass(frozen=True, kw_only=True)
class SvdSettings(PmiSettings, ModelSettings):
    method: Literal["svd"] = option("svd", "How the vectors are learned.")
    sample: float = same(WindowSettings, "sample", WindowSettings.sample)
    matrix: Literal["ppmi", "pmi", "log", "count"] = same(PmiSettings, "matrix", "ppmi")  # type: ignore[assignment]
    power: float = option(0.5, "Word vectors are U times the singular values to this.", -1, 2)
    oversampling: int | None = option(None, "Extra columns; by default, half of --dim.", 0, 4096)
    tolerance: float = option(0.03, "Relative error allowed in each singular value.", 1e-5, 1)


@dataclass(frozen=True, kw_only=True)
class Word2VecSettings(DescentSettings):
    method: Literal["skipgram"] = option("skipgram", "How the vectors are learned.")
    loss: Loss = option("negative", "Negative sampling, hierarchical softmax or exact softmax.")
    epochs: int | None = option(
        None, "Passes; by default, 10 up to 20M tokens, falling to 5 at 80M.", 1, 10_000
    )
    weighting: Literal["uniform", "linear"] = same(
        CountSettings, "weighting", "linear", only=_SLIDING | _BOTH_SIDES
    )
    negative: int = option(5, "Noise words for each prediction.", 1, 1000, only=_NEGATIVE)
    noise_exponent: float = option(
        0.75, "Noise is drawn by count to this power.", -10, 10, only=_NEGATIVE
    )
    rounds: int | None = option(
        None, "Merges over the whole run; by default, from tokens and partitions.", 1, 100_000
    )
    subwords: bool = option(
        False, "Learn character n-grams too, so that unseen words get vectors.", only=_BOTH_SIDES
    )
    min_n: int = option(3, "Characters in the shortest n-gram.", 1, MAX_NGRAM, only=_SUBWORDS)
    max_n: int = option(6, "Characters in the longest n-gram.", 1, MAX_NGRAM, only=_SUBWORDS)
    buckets: int = option(
        2_000_000, "N-grams are hashed into this many rows.", 1, MAX_BUCKETS, only=_SUBWORDS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_n > self.max_n:
            raise InputError(f"--min-n is above --max-n, which is {self.max_n}. Lower it.")

    @property
    def has_contexts(self) -> bool:
        return self.loss != "hierarchical"

    @property
    def first_rate(self) -> float:
        return self.learning_rate or (0.05 if self.loss == "negative" else 0.025)


@dataclass(frozen=True, kw_only=True)
class CbowSettings(Word2VecSettings):
    method: Literal["cbow"] = same(SvdSettings, "method", "cbow")  # type: ignore[assignment]
    contexts: Literal["mean", "sum"] = option("mean", "How a window's vectors become one.")

    @property
    def first_rate(self) -> float:
        return self.learning_rate or (0.05 if self.contexts == "mean" else 0.015)


@dataclass(frozen=True, kw_only=True)
class NplmSettings(Word2VecSettings):
    method: Literal["nplm"] = same(SvdSettings, "method", "nplm")  # type: ignore[assignment]
    loss: Loss = same(Word2VecSettings, "loss", "hierarchical")
    window: int = option(4, "Words before the one that is predicted.", 1, 32)
    sample: float = same(WindowSettings, "sample", 0.0)
    whole_row: bool = same(WindowSettings, "whole_row", False, only=_BOTH_SIDES)
    epochs: int = same(Word2VecSettings, "epochs", 5)
    hidden: int = option(100, "Units in the tanh layer.", 1, 4096)

    @property
    def has_contexts(self) -> bool:
        return False

    @property
    def first_rate(self) -> float:
        return self.learning_rate or 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window * self.dim > 4096:
            raise InputError("For nplm, --window times --dim is at most 4,096. Lower one of them.")


@dataclass(frozen=True, kw_only=True)
class GloveSettings(CountSettings, DescentSettings):
    method: Literal["glove"] = same(SvdSettings, "method", "glove")
    window: int = same(WindowSettings, "window", 10)
    sample: float = same(WindowSettings, "sample", WindowSettings.sample)
    weighting: Weighting = same(CountSettings, "weighting", "harmonic")
    vectors: Mix = same(MixSettings, "vectors", "mean")
    epochs: int = same(Word2VecSettings, "epochs", 15)
    x_max: float = option(10.0, "Cells of this weight or more count in full.", 1e-9)
    alpha: float = option(0.75, "Lighter cells count as (weight / x_max) to this power.", 0, 10)


@dataclass(frozen=True, kw_only=True)
class PoolingSettings(Settings):
    pooling: Literal["mean", "idf", "sif"] = option(
        "mean",
        "How a text's word vectors become one. `idf` and `sif` weigh frequent words less, and "
        "`sif` also removes what all the texts have in common.",
        only=_FITTING,
    )
    unit_length: bool = option(False, "Scale each text's vector to length one.", only=_FITTING)
    sif_weight: float = option(
        1e-3, "A word of frequency p weighs a / (a + p); this is a.", 1e-12, 1, only=_SIF
    )
    frequencies: Literal["documents", "model"] = option(
        "documents", "Where p is taken. A model gives its counts, or else its ranks.", only=_SIF
    )
    pooling_from: str | None = option(
        None, "Pool as this earlier output of `embed` did, so that the vectors are comparable."
    )


@dataclass(frozen=True, kw_only=True)
class ApplySettings(ReadSettings):
    model: str | None = option(None, "The model, or a pointer to it.")
    id_column: str | None = option(
        None, "The column that names each document in the output.", only=_DOCUMENTS
    )

    @property
    def carried(self) -> dict[str, str]:
        """The input's columns, by their names in the output."""
        named = self.id_column or self.group_by
        return {"id": named} if named else {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.model:
            raise InputError("There is no model to take the vectors from. Give --model.")


@dataclass(frozen=True, kw_only=True)
class RecommendSettings(ChoiceSettings, ApplySettings):
    top: int = option(10, "Items for each history.", 1, 1000)
    allowed: str | None = option(None, "A file of the only items to recommend, one on each line.")


@dataclass(frozen=True, kw_only=True)
class EmbedSettings(PoolingSettings, ApplySettings):
    keep_columns: str | None = option(
        None, "Columns to copy with their types, with commas. OLD=NEW renames one.", only=_DOCUMENTS
    )

    @property
    def carried(self) -> dict[str, str]:
        carried = super().carried
        for entry in filter(str.strip, (self.keep_columns or "").split(",")):
            old, _, new = map(str.strip, entry.partition("="))
            if (name := new or old).lower() in (*_OF_DOCUMENTS, *map(str.lower, carried)):
                raise InputError(
                    f"The output has a column {name!r} already. "
                    f"Rename yours in --keep-columns, as in {f'{old}=my_{name}'!r}."
                )
            carried[name] = old
        return carried

    def __post_init__(self) -> None:
        self._as_text("keep_columns")
        super().__post_init__()
        _ = self.carried  # refuses a name that is taken


@dataclass(frozen=True, kw_only=True)
class NearestSettings(Settings):
    top: int = option(10, "Neighbours of each word.", 1, 1000)
    search: Literal["exact", "approximate", None] = option(
        None, "By default exact, unless that would take over an hour, which is an error."
    )
    recall: float = option(0.95, "Share of the true neighbours to find, if approximate.", 0.1, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recall != NearestSettings.recall and self.search != "approximate":
            raise InputError("--recall has no effect without --search approximate. Remove it.")


@dataclass(frozen=True, kw_only=True)
class GateSettings(Settings):
    min_analogy: float | None = option(None, "Percent right, on each analogy file.", 0, 100)
    min_similarity: float | None = option(None, "Spearman's rho, on each similarity file.", -1, 1)
    min_recall: float | None = option(None, "Percent found, on each held-out file.", 0, 100)
    min_hit_rate: float | None = option(None, "Percent of groups, on each event log.", 0, 100)
    min_ndcg: float | None = option(None, "In percent, on each event log.", 0, 100)
    min_coverage: float | None = option(None, "Percent known, of each file.", 0, 100)
    max_drift: float | None = option(None, "1 minus the mean cosine to the published model.", 0, 2)
    allow_worse: bool = option(False, "Do not compare with the published model. Thresholds hold.")


METHODS: dict[str, type[Settings]] = {
    "skipgram": Word2VecSettings,
    "cbow": CbowSettings,
    "nplm": NplmSettings,
    "glove": GloveSettings,
    "svd": SvdSettings,
}
STAGES: dict[str, list[type[Settings]]] = {
    "tokenize": [TextSettings],
    "phrases": [PhraseSettings],
    "cooccur": [CountSettings],
    "pmi": [PmiSettings],
    "train": list(METHODS.values()),
    "combine": [MixSettings],
    "align": [AlignSettings],
    "embed": [EmbedSettings],
    "recommend": [RecommendSettings],
    "nearest": [NearestSettings],
}


def for_model(stored: Mapping[str, Any]) -> Any:
    """The settings in a model's manifest."""
    return METHODS[stored["method"]].within(stored)


def for_stage(stage: str, options: Mapping[str, Any], kind: defaults.Kind | None = None) -> Any:
    """`kind` is that of the input, if the options do not show it."""
    options = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
    kind = kind or defaults.kind_of(options)
    if stage != "train":
        return STAGES[stage][0].from_options(options, stage, **defaults.usual(kind, "counts"))
    method = options.get("method", defaults.usual_method(kind))
    if method not in METHODS:
        raise InputError(f"--method is {method!r}; it must be one of {', '.join(METHODS)}.")
    usual = defaults.usual(kind, method)
    if options.get("subwords") or options.get("loss") == "hierarchical":  # These allow no mix.
        usual.pop("vectors", None)
    return METHODS[method].from_options(options, f"--method {method}", **usual)
