"""A search's folder: the trials so far, and the files that people read."""

import csv
import io
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from spark_embed.errors import InputError
from spark_embed.storage.paths import StoragePath
from spark_embed.tuning.space import Options

STATE, TRIALS, CONFIG = "search.json", "trials.csv", "best.toml"


@dataclass
class Trial:
    drawn: Options  # the point of the space
    options: Options  # what was trained, and the weights that were then chosen
    seconds: float = 0.0
    rough_score: float | None = None
    score: float | None = None  # None if it was stopped early, or failed
    training_seconds: float = 0.0

    @property
    def state(self) -> str:
        return (
            "complete"
            if self.score is not None
            else "failed"
            if self.rough_score is None
            else "stopped"
        )


@dataclass
class Record:
    folder: StoragePath
    key: str | None = None  # the digest of the input, the fixed options and the questions
    trials: list[Trial] = field(default_factory=list)
    model: str | None = None  # the digest of what `model/` was trained with

    @staticmethod
    def opened(folder: StoragePath) -> "Record":
        if data := (folder / STATE).read_if_there():
            try:
                state = json.loads(data)
                trials = [Trial(**trial) for trial in state["trials"]]
                return Record(folder, state["key"], trials, state["model"])
            except (ValueError, LookupError, TypeError):
                raise InputError(
                    f"{folder / STATE} is damaged, or another program's. Choose a new --output."
                ) from None
        if folder.exists() and folder.entries():
            raise InputError(f"{folder} holds other files. Choose a new folder for --output.")
        folder.make_folder()
        (record := Record(folder)).save()
        return record

    @property
    def best(self) -> Trial | None:
        scored = [trial for trial in self.trials if trial.score is not None]
        return max(scored, key=lambda trial: trial.score or 0, default=None)

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"trial": number, "state": trial.state, "score": trial.score}
            | {
                "rough_score": trial.rough_score,
                "seconds": round(trial.seconds, 1),
                **trial.options,
            }
            for number, trial in enumerate(self.trials, 1)
        ]

    def save(self) -> None:
        state = {"key": self.key, "model": self.model, "trials": [*map(asdict, self.trials)]}
        (self.folder / STATE).write(json.dumps(state, indent=1).encode())
        rows, text = self.rows(), io.StringIO()
        table = csv.DictWriter(text, list({name: None for row in rows for name in row}))
        table.writeheader()
        table.writerows(rows)
        (self.folder / TRIALS).write(text.getvalue().encode())

    def save_config(self, options: Options) -> None:
        """For `train --config`. These values are spelled alike in JSON and in TOML."""
        values = {
            name: json.dumps(options[name], ensure_ascii=False, default=str) for name in options
        }
        lines = (f"{name.replace('_', '-')} = {value}\n" for name, value in values.items())
        (self.folder / CONFIG).write("".join(lines).encode())
