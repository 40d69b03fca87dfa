"""Text, events and graphs all become pieces of documents."""

from collections.abc import Mapping
from typing import Any

from spark_embed.config.events import LinkSettings
from spark_embed.config.settings import ReadSettings, TextSettings
from spark_embed.corpus.frames import Documents
from spark_embed.corpus.pieces import Pieces, tokenize
from spark_embed.engine.workspace import Workspace
from spark_embed.errors import InputError


def for_training(
    space: Workspace, source: Documents, settings: TextSettings, samples: bool
) -> Pieces:
    # Imported here, so that a worker that only reads text loads neither pandas' code nor Numba.
    if settings.item_column:
        from spark_embed.corpus.events.grouping import group

        return group(space, source, settings, samples=samples)
    if settings.edges:
        from spark_embed.corpus.graph.walking import walk

        return walk(space, source, settings)
    if settings.pairs:
        raise InputError("--pairs are no documents. Give them to `cooccur`, `pmi` or `train`.")
    return tokenize(space, source, settings)


def reading_for(settings: ReadSettings, trained: Mapping[str, Any]) -> TextSettings:
    """An imported model's text is only cut at white space here."""
    at_spaces = {"tokenizer": "whitespace"} if trained.get("own_words") else {}
    return TextSettings.within({**trained, **vars(LinkSettings()), **vars(settings), **at_spaces})


def for_model(
    space: Workspace, source: Documents, settings: ReadSettings, trained: Mapping[str, Any]
) -> Pieces:
    """Every document or group, cut as the model with these settings cuts them."""
    if settings.item_column:
        from spark_embed.corpus.events.grouping import group

        return group(space, source, TextSettings.within(vars(settings)), whole_groups=True)
    of_tokens = trained.get("tokenizer") == "whitespace"  # Such a model knows its own.
    reading = reading_for(settings, trained)
    return tokenize(space, source, reading, every_document=True, trusts_lists=of_tokens)
