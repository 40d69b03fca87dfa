"""The commands that read a finished folder, and start no JVM."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import spark_embed
from spark_embed.cli.options import flags
from spark_embed.cli.summary import summary
from spark_embed.config.settings import EXPORT_FORMATS, Mix, TextSettings
from spark_embed.model.exchange.entries import ImportSettings
from spark_embed.terminal import shown, shown_json

if TYPE_CHECKING:
    from spark_embed.model.query.lexicon import Lexicon
    from spark_embed.model.query.vectors import Vectors

FILE = click.Path(path_type=Path)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
mix_option = click.option(
    "--vectors", "mix", type=click.Choice(get_args(Mix)), help="Another mix than the stored one."
)
top_option = click.option("--top", default=10, type=click.IntRange(1), show_default=True)
overwrite_flag = click.option("--overwrite", is_flag=True, help="Replace what is there.")


def heading(lexicon: "Lexicon", word: str, as_json: bool) -> str:
    """With the word that is answered for, if it is another. JSON's keys stay as typed."""
    if (row := lexicon.find(word)) is None or (found := lexicon.words[row]) == word:
        return word
    if as_json and found == word.lower():  # The lexicon itself warns of other respellings.
        click.echo(shown(f"{word!r} is taken as {found!r}."), err=True)
    return word if as_json else f"{word} (as {found})"


def vector_heading(vectors: "Vectors", word: str, as_json: bool) -> str:
    if vectors.composed(word) is None:
        return heading(vectors, word, as_json)
    if as_json:
        click.echo(shown(f"{word!r} is composed from its n-grams."), err=True)
    return word if as_json else f"{word} (composed from n-grams)"


def echo_rankings(rankings: dict[str, list[tuple[str, float]]], score: str, as_json: bool) -> None:
    if as_json:
        found = {q: [{"word": w, score: s} for w, s in ranked] for q, ranked in rankings.items()}
        click.echo(shown_json(found))
        return
    for query, ranked in rankings.items():
        click.echo(shown(query))
        for word, value in ranked:
            click.echo(f"  {value:6.3f}  {shown(word)}")


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@top_option
@mix_option
@json_flag
def neighbors(model: str, words: tuple[str, ...], top: int, mix: Mix | None, as_json: bool) -> None:
    """Print the nearest words by cosine."""
    vectors = spark_embed.load(model, mix)
    found = {vector_heading(vectors, word, as_json): vectors.neighbors(word, top) for word in words}
    echo_rankings(found, "cosine", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("words", nargs=3, metavar="A B C")
@click.option(
    "--rule", type=click.Choice(["add", "mul"]), default="add", help="3CosAdd or 3CosMul."
)
@top_option
@mix_option
@json_flag
def analogy(
    model: str, words: tuple[str, ...], rule: str, top: int, mix: Mix | None, as_json: bool
) -> None:
    """A is to B as C is to what?"""
    vectors = spark_embed.load(model, mix)
    question = "{} : {} = {} : ?".format(
        *(vector_heading(vectors, word, as_json) for word in words)
    )
    echo_rankings({question: vectors.analogy(*words, top, rule)}, "score", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("file", type=FILE)
@click.option("--format", required=True, type=click.Choice(EXPORT_FORMATS))
@overwrite_flag
def export(model: str, file: Path, format: str, overwrite: bool) -> None:
    """Write the vectors in another program's format."""
    for written in spark_embed.export(model, file, format, overwrite):
        click.echo(f"Wrote {shown(written)}")


@click.command("import", params=flags([ImportSettings]))
@click.argument("file", type=FILE)
@click.option("--output", required=True, metavar="DIR")
@click.option(
    "--tokenizer",
    type=click.Choice(get_args(TextSettings.__annotations__["tokenizer"])),
    help="For text that is not a word of the model as it stands.  [default: words]",
)
@overwrite_flag
def import_(file: Path, output: str, **options: Any) -> None:
    """Read word2vec's, GloVe's or fastText's vectors, or a saved MLlib model."""
    given = {name: value for name, value in options.items() if value is not None}
    manifest = spark_embed.import_vectors(file, output, **given)
    click.echo(summary(output, manifest))
    read, dim = manifest["inputs"][0], manifest["settings"]["dim"]
    member = f", from {read['member']}" if "member" in read else ""
    click.echo(shown(f"  {'read as':<17} {read['format']}, {dim} numbers a word{member}"))


@click.command()
@click.argument("pmi", metavar="DIR")
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@top_option
@json_flag
def contexts(pmi: str, words: tuple[str, ...], top: int, as_json: bool) -> None:
    """Print each word's strongest contexts, from the output of `pmi`."""
    from spark_embed.model.query.contexts import Contexts

    stored = Contexts(pmi)
    found = {heading(stored.lexicon, word, as_json): stored.strongest(word, top) for word in words}
    echo_rankings(found, "pmi", as_json)


@click.command()
@click.argument("model", metavar="DIR")
@click.argument("texts", nargs=-1, required=True, metavar="CONTEXT...")
@top_option
@json_flag
def predict(model: str, texts: tuple[str, ...], top: int, as_json: bool) -> None:
    """Print the most probable words in each (quoted) context."""
    language = spark_embed.LanguageModel(model)
    found = {text: list(islice(language.probabilities(text).items(), top)) for text in texts}
    echo_rankings(found, "probability", as_json)


@click.command()
@click.argument("counts", metavar="COUNTS_DIR")
@click.argument("models", nargs=-1, required=True, metavar="DIR...")
@json_flag
def diagnose(counts: str, models: tuple[str, ...], as_json: bool) -> None:
    """Measure how closely SGNS and SVD models factorize PMI - log k."""
    results = spark_embed.diagnose(counts, models)
    if as_json:
        click.echo(shown_json(results))
        return
    for name, figures in results.items():
        click.echo(shown(name))
        for figure, value in figures.items():
            click.echo(f"  {value:8.3f}  {figure.replace('_', ' ')}")


COMMANDS = [neighbors, analogy, contexts, predict, diagnose, export, import_]
