"""Document vectors. The machine need not be quiet.

For `sentences`, CORPUS is a text and STS names the STS benchmark's pairs. For `banking`, it is the
folder with Banking77's train.csv and test.csv.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SCRATCH, main, ours
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import spark_embed

RECIPE = dict(subwords=True, dim=300, min_count=1, window=10, sample=1e-3, epochs=30)


def sentences(corpus: Path) -> None:
    for options in {}, {"epochs": 5, "sample": 1e-3}:
        model = ours(f"a model with {options}", corpus, **options).output
        poolings = [{"pooling": name} for name in ("mean", "idf", "sif")]
        for pooling in *poolings, {"pooling": "sif", "frequencies": "model"}:
            scores = spark_embed.evaluate(model, similarity=os.environ["STS"], **pooling)
            print(f"  {pooling}: {scores['similarity'][os.environ['STS']]['spearman']}")


def _features(taught: pd.DataFrame, asked: pd.DataFrame) -> dict[str, tuple]:
    """Both kinds are fitted to the taught texts alone."""
    taught[["text"]].to_csv(file := SCRATCH / "texts.csv", index=False)
    vectors = spark_embed.load(ours("the model", file, score=False, **RECIPE).output)
    dense = [vectors.text_vectors(part["text"], unit_length=True) for part in (taught, asked)]
    centred = StandardScaler(with_std=False).fit(dense[0])
    counted = TfidfVectorizer().fit(taught["text"])
    return {
        "vectors": tuple(map(centred.transform, dense)),
        "TF-IDF": tuple(counted.transform(part["text"]) for part in (taught, asked)),
    }


def banking(folder: Path) -> None:
    """Each classifier's C is chosen on 2,000 of the training texts."""
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    inner = train_test_split(train, test_size=2000, random_state=0, stratify=train["category"])
    splits = [(parts, _features(*parts)) for parts in (inner, (train, test))]

    def accuracy(split: int, kind: str, classifier) -> float:
        (taught, asked), features = splits[split]
        fitted = classifier.fit(features[kind][0], taught["category"])
        return 100 * fitted.score(features[kind][1], asked["category"])

    for kind in "TF-IDF", "vectors":
        for family, strengths in (LogisticRegression, (10, 30, 100)), (SVC, (3, 10)):
            tried = [accuracy(0, kind, family(C=strength)) for strength in strengths]
            best = strengths[int(np.argmax(tried))]
            told = f"validation {max(tried):.1f}, test {accuracy(1, kind, family(C=best)):.1f}"
            print(f"{kind} and {family.__name__}(C={best}): {told}", flush=True)


if __name__ == "__main__":
    main(__doc__, sentences, banking)
