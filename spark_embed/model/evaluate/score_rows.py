"""Scores as people read them, in the terminal and in the report."""

from spark_embed.model.evaluate.scoring import Scores

_OF_LISTS = {
    "hit_rate": "hit rate@{}",
    "ndcg": "NDCG@{}",
    "catalogue_coverage": "catalogue coverage",
}


def score_rows(scores: Scores) -> dict[tuple[str, str], str]:
    """The scores as text, by file and by measure."""
    rows = {}

    def add(file: str, measure: str, found: Scores, key: str, form: str) -> None:
        value = "no score" if found[key] is None else form.format(found[key])
        rows[file, measure] = f"{value} ({found['asked']:,} asked, {found['skipped']:,} skipped)"

    def add_overall(file: str, success: str, found: Scores, unit: str) -> None:
        rows[file, "with unknown words as misses"] = f"{found['overall']:.1f}% {success}"
        rows[file, "coverage"] = f"{found['coverage']:.1f}% of the {unit}"
        if example := found.get("first_skipped"):
            words = " ".join(example["words"])
            rows[file, "first skipped"] = f"{words[:80]} (for {example['unknown'][:40]!r})"
        if columns := found.get("columns"):
            tags = "; without tags such as -n" if found.get("tags_removed") else ""
            rows[file, "columns read"] = ", ".join(columns) + tags
        if bad := found.get("bad_records"):
            rows[file, "bad records left out"] = f"{bad:,}"

    for file, found in scores["analogies"].items():
        overall = f"all, in the top {found['vocabulary_limit']:,} words"
        add(file, overall, found, "accuracy", "{:.1f}%")
        for section, part in found["sections"].items():
            add(file, section, part, "accuracy", "{:.1f}%")
        add_overall(file, "right", found, "questions")
    for file, found in scores["similarity"].items():
        add(file, "Spearman", found, "spearman", "{:.3f}")
        if composed := found.get("composed"):
            rows[file, "with a word composed from n-grams"] = f"{composed:,} pairs"
        if pooling := found.get("pooling"):
            source = f", with frequencies from {found['frequencies']}" * bool(found["frequencies"])
            rows[file, "sentences pooled by"] = pooling + source
        add_overall(file, "in order", found, "pairs")
    for file, found in scores["held_out"].items():
        add(file, f"recall@{found['top']}", found, "recall", "{:.1f}%")
        add(file, "the same by frequency alone", found, "most_frequent_recall", "{:.1f}%")
        add_overall(file, "found", found, "tokens")
    for file, found in scores.get("events", {}).items():
        for key, measure in _OF_LISTS.items():
            popular, knn = (found["baselines"][name][key] for name in ("popularity", "item_knn"))
            told = f"{found[key]:.2f}% (popularity {popular:.2f}%, item-kNN {knn:.2f}%)"
            rows[file, measure.format(found["top"])] = told
        rows[file, "held out"] = f"{found['hold_out']}, in {found['asked']:,} groups"
        rows[file, "coverage"] = f"{found['coverage']:.1f}% of the held events"
        if (share := found["sample_share"]) < 1:
            rows[file, "the baselines learned from"] = f"{share:.1%} of the groups"
    for file, found in scores["perplexity"].items():
        add(file, "perplexity", found, "perplexity", "{:.1f}")
        add(file, "the same for unigrams", found, "unigram_perplexity", "{:.1f}")
    return rows
