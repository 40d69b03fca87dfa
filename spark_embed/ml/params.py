"""Params, getters and setters, made from the settings classes."""

import dataclasses
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasInputCol, HasOutputCol

from spark_embed.config.events import LinkSettings
from spark_embed.config.fields import Settings, value_type
from spark_embed.config.settings import ReadSettings
from spark_embed.config.terms import keyword, speaking
from spark_embed.corpus.text.word_lists import word_list

_AS_IN_MLLIB = {
    "dim": "vectorSize",
    "window": "windowSize",
    "epochs": "maxIter",
    "learning_rate": "stepSize",
    "partitions": "numPartitions",
}
_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    int: TypeConverters.toInt,
    float: TypeConverters.toFloat,
    bool: TypeConverters.toBoolean,
}


def param_name(setting: str) -> str:
    first, *rest = setting.split("_")
    return _AS_IN_MLLIB.get(setting) or first + "".join(map(str.title, rest))


def as_param(setting: str, value: str | None) -> str:
    """How a pipeline says it, for `terms.speaking`."""
    if setting == "method" and value:
        method = value.strip('"')
        return "the estimator " + ("Word2Vec" if method == "skipgram" else method.title())
    return keyword("inputCol" if setting == "text_column" else param_name(setting), value)


def fields_of(classes: Iterable[type[Settings]]) -> dict[str, dataclasses.Field[Any]]:
    """By the Param's name. The class fixes the method, and a DataFrame is not read from files."""
    unused = {"method", "pooling_from", *ReadSettings.names(), *LinkSettings.names()} - {"lists"}
    fields = (field for cls in classes for field in dataclasses.fields(cls))
    return {param_name(field.name): field for field in fields if field.name not in unused}


def options_of(stage: Params, settings: type[Settings]) -> dict[str, Any]:
    """Those of a class's settings that the user has set."""
    fields = fields_of([settings]).items()
    given = {field.name: stage.getOrDefault(name) for name, field in fields if stage.isSet(name)}
    return {name: value for name, value in given.items() if value is not None}


def declare(owner: type, name: str, help: str, convert: Callable[[Any], Any]) -> None:
    def or_none(value: Any) -> Any:
        return None if value is None else convert(value)

    title = name[0].upper() + name[1:]
    setattr(owner, name, Param(Params._dummy(), name, help, or_none))
    setattr(owner, f"set{title}", lambda self, value: self._set(**{name: value}))
    if name != "vectors":  # getVectors is the model's table.
        setattr(owner, f"get{title}", lambda self: self.getOrDefault(name))


def _to_words(setting: str, value: Any) -> list[str]:
    """A file is read at once, so that a saved stage does not depend on it."""
    with speaking(as_param, [value]):
        return TypeConverters.toListString(word_list(setting, value))


def declare_all(owner: type, classes: Iterable[type[Settings]]) -> None:
    for name, field in fields_of(classes).items():
        kind = value_type(field)
        usual = _CONVERTERS.get(kind, TypeConverters.toString)
        convert = partial(_to_words, field.name) if kind is list else usual
        declare(owner, name, field.metadata["help"], convert)
    declare(owner, "maxSentenceLength", "Unused: no row is cut off.", TypeConverters.toInt)


class Columns(HasInputCol, HasOutputCol):
    def setInputCol(self, value: str) -> Self:
        return self._set(inputCol=value)

    def setOutputCol(self, value: str) -> Self:
        return self._set(outputCol=value)
