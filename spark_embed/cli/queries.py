"""The commands that read a finished folder, and start no JVM."""

import json
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import click

import spark_embed
from spark_embed.cli.summary import shown
from spark_embed.errors import InputError
from spark_embed.settings import EXPORT_FORMATS, Mix

_FILE = click.Path(path_type=Path)
_json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_mix_option = click.option(
    "--vectors", "mix", type=click.Choice(get_args(Mix)), help="Another mix than the stored one."
)
_top_option = click.option("--top", default=10, type=click.IntRange(1), show_default=True)


def echo_rankings(rankings: dict[str, list[tuple[str, float]]], score: str, as_json: bool) -> None:
    if as_json:
        found = {q: [{"word": w, score: s} for w, s in ranked] for q, ranked in rankings.items()}
        click.echo(json.dumps(found, ensure_ascii=False))
        return
    for query, ranked in rankings.items():
        click.echo(query)
        for word, value in ranked:
            click.echo(f"  {value:6.3f}  {shown(word)}")


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@_top_option
@_mix_option
@_json_flag
def neighbors(model: str, words: tuple[str, ...], top: int, mix: Mix | None, as_json: bool) -> None:
    """Print the nearest words by cosine."""
    vectors = spark_embed.load(model, mix)
    echo_rankings({word: vectors.neighbors(word, top) for word in words}, "cosine", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("words", nargs=3, metavar="A B C")
@click.option(
    "--rule", type=click.Choice(["add", "mul"]), default="add", help="3CosAdd or 3CosMul."
)
@_top_option
@_mix_option
@_json_flag
def analogy(
    model: str, words: tuple[str, ...], rule: str, top: int, mix: Mix | None, as_json: bool
) -> None:
    """A is to B as C is to what?"""
    answers = spark_embed.load(model, mix).analogy(*words, top, rule)
    echo_rankings({"{} : {} = {} : ?".format(*words): answers}, "score", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("file", type=_FILE)
@click.option("--format", required=True, type=click.Choice(EXPORT_FORMATS))
@click.option("--overwrite", is_flag=True, help="Replace FILE.")
def export(model: str, file: Path, format: str, overwrite: bool) -> None:
    """Write the vectors in another program's format."""
    for written in spark_embed.export(model, file, format, overwrite):
        click.echo(f"Wrote {written}")


@click.command()
@click.argument("pmi", metavar="DIR")
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@_top_option
@_json_flag
def contexts(pmi: str, words: tuple[str, ...], top: int, as_json: bool) -> None:
    """Print each word's strongest contexts, from the output of `pmi`."""
    found = {word: spark_embed.strongest_contexts(pmi, word, top) for word in words}
    echo_rankings(found, "pmi", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("texts", nargs=-1, required=True, metavar="CONTEXT...")
@_top_option
@_json_flag
def predict(model: str, texts: tuple[str, ...], top: int, as_json: bool) -> None:
    """Print the most probable words in each (quoted) context."""
    language = spark_embed.LanguageModel(model)
    found = {text: list(islice(language.probabilities(text).items(), top)) for text in texts}
    echo_rankings(found, "probability", as_json)


@click.command()
@click.argument("counts", metavar="COUNTS_DIR")
@click.argument("models", nargs=-1, required=True, metavar="DIR...")
@_json_flag
def diagnose(counts: str, models: tuple[str, ...], as_json: bool) -> None:
    """Measure how closely SGNS and SVD models factorize PMI - log k."""
    results = spark_embed.diagnose(counts, models)
    if as_json:
        click.echo(json.dumps(results, ensure_ascii=False))
        return
    for name, figures in results.items():
        click.echo(name)
        for figure, value in figures.items():
            click.echo(f"  {value:8.3f}  {figure.replace('_', ' ')}")


def _score_line(name: str, scores: dict[str, Any], key: str, form: str) -> str:
    value = "no score" if scores[key] is None else form.format(scores[key])
    return f"{name}: {value} ({scores['asked']:,} asked, {scores['skipped']:,} skipped)"


@click.command()
@click.argument("model", metavar="DIR")
@click.option("--analogies", multiple=True, type=_FILE, help="Lines of four words.")
@click.option("--similarity", multiple=True, type=_FILE, help="Lines of two words and a score.")
@click.option("--perplexity", multiple=True, type=_FILE, help="Held-out text.")
@_mix_option
@_json_flag
def evaluate(
    model: str,
    analogies: tuple[Path, ...],
    similarity: tuple[Path, ...],
    perplexity: tuple[Path, ...],
    mix: Mix | None,
    as_json: bool,
) -> None:
    """Score a model on analogies, similarities or held-out text."""
    from spark_embed.vectors import evaluation

    if not (analogies or similarity or perplexity):
        raise InputError(
            "There is nothing to score. Give --analogies, --similarity or --perplexity."
        )
    vectors = spark_embed.load(model, mix)
    results = {
        "analogies": {str(path): evaluation.analogies(vectors, path) for path in analogies},
        "similarity": {str(path): evaluation.similarity(vectors, path) for path in similarity},
        "perplexity": {str(p): spark_embed.LanguageModel(model).perplexity(p) for p in perplexity},
    }
    if as_json:
        click.echo(json.dumps(results, ensure_ascii=False))
        return
    for name, scores in results["analogies"].items():
        form = f"{{:.1f}}% within the top {scores['vocabulary_limit']:,} words"
        click.echo(_score_line(name, scores, "accuracy", form))
        for section, part in scores["sections"].items():
            click.echo(_score_line(f"  {section}", part, "accuracy", "{:.1f}%"))
    for name, scores in results["similarity"].items():
        click.echo(_score_line(name, scores, "spearman", "Spearman {:.3f}"))
    for name, scores in results["perplexity"].items():
        form = f"perplexity {{:.1f}}, against {scores['unigram_perplexity']:.1f} for unigrams"
        click.echo(_score_line(name, scores, "perplexity", form))


COMMANDS = [neighbors, analogy, contexts, predict, evaluate, diagnose, export]
