"""The settings that a stage takes over from the folders that it starts from."""

import reprlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from spark_embed.config.defaults import kind_of
from spark_embed.config.events import EventSettings, LinkSettings, RankingSettings
from spark_embed.config.fields import Settings, flag_name
from spark_embed.config.settings import (
    AlignSettings,
    CountSettings,
    DescentSettings,
    PmiSettings,
    ReadSettings,
    TextSettings,
    for_model,
    for_stage,
)
from spark_embed.errors import InputError
from spark_embed.storage.folder import Tables
from spark_embed.storage.manifest import vector_length

Options = Mapping[str, Any]

# An earlier stage's output serves whatever has all of that stage's settings.
_NEEDS = {
    "tokenize": TextSettings,
    "phrases": TextSettings,
    "cooccur": CountSettings,
    "pmi": PmiSettings,
}
_FREE = {"seed", "partitions"}  # A later stage may choose these again.
_THRESHOLDS = {"min_count", "max_vocab"}
_FOR_TEXT = set(CountSettings.names()) - _FREE - _THRESHOLDS - {"min_weight", "pairs"}
_FOR_TEXT -= {"input_format", "encoding", "quotes", "where", "skip_bad"}
_TOKENIZING = set(TextSettings.names()) - {*ReadSettings.names(), *LinkSettings.names()}
_TOKENIZING -= _THRESHOLDS
_OF_ONE_RUN = {*ReadSettings.names(), *LinkSettings.names(), *AlignSettings.names()}
_OF_ONE_RUN |= {"init_from", "decay"}
_OF_ONE_RUN |= {"partitions", "rounds", "epochs", "learning_rate"}
_REMEMBERED = [name for name in EventSettings.names() if name != "hold_out"]


def remembered(given: Options, trained: Options) -> dict[str, Any]:
    """The options, with the columns of the model's own log unless they name others."""
    is_other = given.keys() & {"text_column", "item_separator", "lists", "edges", "pairs"}
    if is_other or {"item_column", "group_by"} <= given.keys():
        return dict(given)
    return {name: trained[name] for name in _REMEMBERED if trained.get(name)} | dict(given)


def for_recommending(given: Options, model: Tables) -> Any:
    trained = model.manifest["settings"]
    options = remembered(given, trained)
    weights = vars(RankingSettings.within(trained))
    if kind_of(options) == "baskets":  # They have no order.
        weights |= {"recency": 1.0}
    return for_stage("recommend", weights | options)


def _with(name: str, value: Any) -> str:
    if value in (None, [], ()) or value is False:
        return f"without {flag_name(name)}"
    return f"with {flag_name(name)} {reprlib.repr(value) if isinstance(value, list) else value}"


def _fixed(settings: Any, given: Collection[str], owner: Tables, names: Collection[str]) -> Any:
    """With the owner's values of these names, which the user may repeat but not change."""
    maker = _NEEDS.get(owner.manifest["stage"], type(settings))
    # A setting that is newer than the folder had, in effect, its default.
    stored = {name: getattr(maker, name, None) for name in names} | owner.manifest["settings"]
    inherited = replace(settings, **{name: stored[name] for name in names})
    for name in sorted(set(names) & set(given)):
        if (getattr(settings, name) or None) != (getattr(inherited, name) or None):  # Unset is off.
            raise InputError(
                f"{owner.name} was made {_with(name, stored[name])}. "
                "Remove the option, or start from the text alone."
            )
    return inherited


def from_stage(stage: str, settings: Settings, given: Options, earlier: Tables) -> Any:
    made = earlier.manifest["stage"]
    if stage in (made, "tokenize", "phrases") or not isinstance(settings, _NEEDS.get(made, ())):
        raise InputError(
            f"{earlier.name} is the output of `{made}`, which this stage or method "
            "cannot start from. Give the text, or the output of a stage before it."
        )
    return _fixed(settings, given, earlier, set(_NEEDS[made].names()) - _FREE)


def for_cells(settings: Any, given: Options) -> Any:
    for name in _FOR_TEXT & given.keys():
        raise InputError(f"{flag_name(name)} has no effect on cells. Remove it.")
    if not isinstance(settings, CountSettings) and (
        (getattr(settings, "method", None), getattr(settings, "loss", None))
        != ("skipgram", "negative")
        or settings.subwords
    ):
        raise InputError(
            "Cells are pairs, and cannot be read as text. Use --method svd, glove, or skipgram "
            "with its usual loss and without subwords."
        )
    return settings


def for_rewriting(settings: Settings, model: Tables) -> Any:
    """The model's own settings, with the mix or the alignment that is asked for."""
    model.require("parameters")
    return for_model(model.manifest["settings"] | vars(AlignSettings()) | vars(settings))


def for_continuing(given: Options, model: Tables, earlier: Tables | None) -> Any:
    """The old model's settings are the defaults. Those that shape its rows and words are fixed."""
    model.require("parameters")
    stored = model.manifest["settings"]
    old = for_model(stored)
    if not isinstance(old, DescentSettings) or model.has("contexts"):
        raise InputError(
            f"{model.name} is an SVD or a model of cells, which cannot be continued. "
            "Train a new one with --align-to."
        )
    given = given if earlier else remembered(given, stored)
    if given.get("method", stored["method"]) != stored["method"]:
        raise InputError(f"{model.name} was made with --method {stored['method']}. Use the same.")
    usual = {name: getattr(old, name) for name in old.names() if name not in _OF_ONE_RUN}
    shape = {"dim", "loss", "hidden", *(["window"] if "hidden" in stored else [])} & stored.keys()
    if stored["method"] in ("skipgram", "cbow"):
        shape |= {"subwords", "min_n", "max_n", "buckets"}
    switches = {name: usual[name] for name in {"loss", "subwords"} & shape}
    asked = for_stage("train", {"method": stored["method"], **switches, **given})
    settings = replace(asked, **{name: usual[name] for name in usual.keys() - given.keys()})
    settings = _fixed(settings, given, model, shape | _TOKENIZING)
    if earlier is None:
        return settings
    if not earlier.has("tokens") or earlier.has("phrases") or model.has("phrases"):
        raise InputError(
            f"--init-from takes text or, without phrases, the output of `tokenize`; "
            f"{earlier.name} does not fit. Give the text."
        )
    return from_stage("train", settings, {**dict.fromkeys(_TOKENIZING), **given}, earlier)


def check_alignable(settings: Any, reference: Tables) -> None:
    mine, theirs = vector_length({"settings": vars(settings)}), vector_length(reference.manifest)
    if mine != theirs:
        raise InputError(
            f"The vectors of {reference.name} have {theirs} numbers, and these will have {mine}. "
            "Give the same --dim and --vectors, or remove --align-to."
        )
