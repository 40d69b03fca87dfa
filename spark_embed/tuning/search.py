"""The search: Optuna proposes, and a rough run weeds out."""

import time
from dataclasses import dataclass
from itertools import chain
from statistics import median

import optuna

from spark_embed import pipeline
from spark_embed.engine import cost
from spark_embed.engine.adapter import tasks
from spark_embed.engine.output import Output
from spark_embed.errors import InputError, ResourceError
from spark_embed.progress import log
from spark_embed.training import planning
from spark_embed.tuning.judges import Judge
from spark_embed.tuning.record import Record, Trial
from spark_embed.tuning.space import Options, Space, rough

_FIRST_TRIALS = 4  # before the sampler goes by the scores
_HOPELESS = 0.7  # of the best rough score
_MAX_REPEATS = 30  # draws that were tried already, or would take too long


@dataclass
class Search:
    space: Space
    judge: Judge
    record: Record
    fixed: Options
    deadline: float

    def _proposed(self) -> Options | None:
        """The study is made anew from the record, so a resumed search goes on as it would have."""
        trials, ranges = self.record.trials, self.space.ranges()
        tried = [self.space.options(trial.drawn) for trial in trials]
        sampler = optuna.samplers.TPESampler(n_startup_trials=_FIRST_TRIALS, seed=len(trials))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in trials:
            used = {n: v for n, v in trial.drawn.items() if n in self.space.options(trial.drawn)}
            value = trial.score or trial.rough_score or 0
            own = {name: ranges[name] for name in used}
            study.add_trial(optuna.trial.create_trial(value=value, params=used, distributions=own))
        draws = (study.ask(ranges).params for _ in range(_MAX_REPEATS))
        points = chain(self.space.first_points(), draws)
        fresh = (point for point in points if self.space.options(point) not in tried)
        return next((point for point in fresh if self._fits(self.space.options(point))), None)

    def _planned(self, options: Options) -> float:
        """The seconds that `plan` gives for training, without Spark's start."""
        counts, cores = self.judge.tokens.manifest["counts"], tasks(self.judge.tokens.spark)
        settings = self.space.settings(options)
        plan = planning.plan(settings, counts["vocabulary"], counts["known_tokens"], cores, 1)
        return plan.seconds - cost.START

    def _fits(self, options: Options) -> bool:
        """In the time that is left, if it takes as much longer than planned as the best one did."""
        if not (best := self.record.best):
            return True
        seconds = self._planned(options) * best.seconds / self._planned(best.options)
        return time.monotonic() + seconds + best.training_seconds < self.deadline

    def _trained(self, options: Options) -> Output:
        return pipeline.train(self.judge.tokens, **self.fixed | options)

    def _is_poor(self, trial: Trial, score: float) -> bool:
        """Below the median of its method's rough runs, or far below the best of all."""
        earlier = [t for t in self.record.trials if t.rough_score is not None]
        own = [
            t.rough_score or 0 for t in earlier if t.options["method"] == trial.options["method"]
        ]
        best = max((t.rough_score or 0 for t in earlier), default=0)
        return (len(own) > 1 and score < median(own)) or score < _HOPELESS * best

    def _run(self, trial: Trial) -> None:
        model = self._trained(rough(trial.options))
        trial.rough_score = self.judge.glance(model)
        model.path.delete()
        if self.record.best and self._is_poor(trial, trial.rough_score):
            return
        began = time.monotonic()
        model = self._trained(trial.options)
        trial.training_seconds = time.monotonic() - began
        trial.score, weights = self.judge.score(model)
        trial.options |= weights
        model.path.delete()

    def run(self, most: int | None) -> None:
        trials = self.record.trials
        while most is None or len(trials) < most:
            if (drawn := self._proposed()) is None:
                return
            trial, began = Trial(drawn, self.space.options(drawn)), time.monotonic()
            try:
                self._run(trial)
            except InputError as error:  # such as settings under which training diverges
                if isinstance(error, ResourceError) or not trials:
                    raise
                log.warning("Trial %d failed: %s", len(trials) + 1, error)
            trial.seconds = time.monotonic() - began
            trials.append(trial)
            self.record.save()
            shown = trial.score or trial.rough_score
            log.info("trial %d, %s: %s with %s", len(trials), trial.state, shown, trial.options)
