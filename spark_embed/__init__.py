"""Word embeddings from huge corpora, on Apache Spark."""

from importlib import import_module
from typing import Any

from spark_embed.errors import explained_imports

__version__ = "0.2.0"

# Imported on first use, so that a query does not pay for Spark and Numba.
_EXPORTS = {
    "InputError": "errors",
    "LanguageModel": "model.query.language_model",
    "diagnose": "model.evaluate.factorization",
    "evaluate": "model.evaluate.scoring",
    "import_vectors": "model.exchange.importing",
    "report": "model.report.page",
    "export": "model.exchange.export",
    "load": "model.query.vectors",
    "strongest_contexts": "model.query.contexts",
    **dict.fromkeys(["tokenize", "phrases", "cooccur", "pmi", "train", "combine"], "pipeline"),
    **dict.fromkeys(["align", "embed", "nearest", "recommend", "open_result"], "pipeline"),
    "tune": "tuning.tune",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with explained_imports():
        found = getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    if not isinstance(found, type):
        found = import_module(f"{__name__}.config.terms").in_python_terms(found)
        found.__module__ = __name__  # where pickle finds this very function
    return globals().setdefault(name, found)
