"""A search for good settings, on Optuna. It reads validation scores and no others."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import optuna
from filelock import FileLock
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from hinormer import workspace
from hinormer.config import is_number
from hinormer.errors import RunError, SettingsError
from hinormer.experiments.experiment import MAX_RUNS, Experiment
from hinormer.experiments.grids import check_apart, describe, read_values
from hinormer.experiments.pools.pool import Pool, Train
from hinormer.experiments.reuse import FinishedRuns, is_whole
from hinormer.experiments.run import Run
from hinormer.tasks import task_of
from hinormer.training.specs import changed, check_seed, method_of, versions
from hinormer.workspace.experiments import Plan
from hinormer.workspace.records import Epoch, Spec, Status
from hinormer.workspace.runs import RunFolder

if TYPE_CHECKING:
    import pandas as pd

_STOPS_EACH_WAY = 2
# No trial is pruned before this many are complete, nor in its first epochs, where a low learning rate always loses.
_TRIALS_BEFORE_PRUNING = 5
_WARM_UP_SHARE = 0.3
_STATES = {
    TrialState.COMPLETE: "finished",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
}

if optuna.logging.get_verbosity() == optuna.logging.INFO:  # its default, which prints a line for every step
    optuna.logging.set_verbosity(optuna.logging.WARNING)


def nearby_values(base: Spec, key: str) -> list[Any]:
    """A number's slider stops on both sides of the value that `base` has, or all of a setting's choices."""
    info = method_of(base).settings.info(key)
    stops = info.stops(base.settings[key])
    here = stops.index(base.settings[key])
    return stops[max(0, here - _STOPS_EACH_WAY) : here + _STOPS_EACH_WAY + 1] if info.kind == "number" else stops


def plan_search(
    base: Spec,
    trials: int,
    vary: Mapping[str, Iterable[Any] | None] | None = None,
    metric: str | None = None,
    fixed: Iterable[str] = (),
) -> Plan:
    """With no `vary`, it takes the method's tuned settings that are not `fixed`. None stands for the nearby values."""
    settings = method_of(base).settings
    _check_trials(trials)
    check_apart(vary or {}, fixed)
    vary = vary or dict.fromkeys(info.key for info in settings.describe() if info.tuned and info.key not in fixed)
    space = read_values(settings, {key: nearby_values(base, key) if v is None else v for key, v in vary.items()})
    if math.prod(map(len, space.values())) < 2:
        raise SettingsError("There is nothing to search. Name a setting to vary, with two values or more.")
    score = task_of(base).score(metric, each_epoch=True)
    return Plan("search", base, [], [base.seed], space, trials=int(trials), metric=score.key)


def _check_trials(trials: object) -> None:
    if not isinstance(trials, Integral) or not 1 <= int(trials) <= MAX_RUNS:
        raise SettingsError(f"The number of trials must be from 1 to {MAX_RUNS:,}, not {trials!r}.")


class Search(Experiment):
    """Optuna sees each setting as a place in its list of values, so that a slider's stops count as evenly spaced."""

    @property
    def title(self) -> str:
        base = self.plan.base
        fixed = describe({key: value for key, value in base.overrides.items() if key not in self.plan.vary})
        return f"{self.plan.trials} trials of {base.model} ({base.preset}{fixed and ', '}{fixed}) on {base.dataset}"

    @cached_property
    def _storage(self) -> JournalStorage:
        # Optuna's own lock is a file that a killed process leaves behind.
        lock = FileLock(workspace.folder("locks") / f"{self.id}.journal", poll_interval=0.002)
        return JournalStorage(JournalFileBackend(str(self.folder.journal_file), cast(Any, lock)))

    def _study(self, **options: Any) -> optuna.Study:
        if not self._storage.get_all_studies():
            return optuna.create_study(
                storage=self._storage,
                study_name=self.id,
                direction="minimize" if self.score.lower_is_better else "maximize",
                load_if_exists=True,
                **options,
            )
        return optuna.load_study(storage=self._storage, study_name=self.id, **options)

    @cached_property
    def study(self) -> optuna.Study:
        """Its parameters are places in the lists of `plan.vary`."""
        return self._study()

    def _trials(self) -> list[FrozenTrial]:
        """A trial that was stopped, or whose process died, says nothing about its settings."""
        shown = [state for state in _STATES if state is not TrialState.RUNNING or self.status is Status.RUNNING]
        trials = self.study.get_trials(deepcopy=False, states=shown)
        again = set(self.study.user_attrs.get("tried again", ()))
        trials = [trial for trial in trials if trial.number not in again]
        return [t for t in trials if not t.user_attrs.get("stopped") and len(t.params) == len(self.plan.vary)]

    def _failed_runs(self) -> list[FrozenTrial]:
        """Not those whose settings do not go together, which would only be refused again."""
        return [trial for trial in self._trials() if trial.state is TrialState.FAIL and "run" in trial.user_attrs]

    def failed(self) -> int:
        return sum(trial.state is TrialState.FAIL for trial in self._trials())

    def failures(self) -> list[str]:
        counted = Counter(trial.user_attrs.get("message", "") for trial in self._failed_runs())
        return [f"{count} of {self.plan.trials} trials failed. {why}" for why, count in counted.items()]

    def _settings_of(self, trial: Trial | FrozenTrial) -> dict[str, Any]:
        return {key: values[trial.params[key]] for key, values in self.plan.vary.items()}

    def counts(self) -> tuple[int, int]:
        return sum(trial.state.is_finished() for trial in self._trials()), self.plan.trials

    def trials(self) -> list[dict[str, Any]]:
        """What `hinormer search --json` prints. A pruned trial's score is its last epoch's, and its run is deleted."""
        return [
            {
                "trial": number,
                "status": _STATES[trial.state],
                "validation": trial.value,
                "epochs": len(trial.intermediate_values),
                "settings": self._settings_of(trial),
                "run": trial.user_attrs.get("run"),
                "message": trial.user_attrs.get("message", ""),
            }
            for number, trial in enumerate(self._trials(), 1)
        ]

    def table(self) -> "pd.DataFrame":
        """One row per trial, with a column for each setting."""
        import pandas as pd

        trials = self.trials()
        about = pd.DataFrame(trials, columns=["trial", "status", "validation", "run", "message"])
        settings = pd.DataFrame([trial["settings"] for trial in trials], columns=list(self.plan.vary), dtype=object)
        return pd.concat([about.iloc[:, :3].astype({"validation": float}), settings, about.iloc[:, 3:]], axis=1)

    def report(self) -> "pd.DataFrame":
        import pandas as pd

        score = f"validation {self.score.key}"
        rows = [
            (
                t["trial"],
                t["status"],
                "" if t["validation"] is None else self.score.cell(t["validation"]),
                describe(t["settings"]),
            )
            for t in self.trials()
        ]
        return pd.DataFrame(rows, columns=["trial", "status", score, "settings"])

    def runs(self) -> list[Run]:
        folders = map(RunFolder.named, dict.fromkeys(filter(None, (trial["run"] for trial in self.trials()))))
        return [Run(folder) for folder in folders if is_whole(folder)]

    def best_trial(self) -> dict[str, Any] | None:
        """Of equal ones the earliest, so that the settings that it started from win a tie."""
        finished = [trial for trial in self.trials() if trial["status"] == "finished"]
        return max(finished, key=lambda trial: self.score.merit(trial["validation"]), default=None)

    def total_failure(self) -> str | None:
        return None if self.best_trial() else next(filter(None, (trial["message"] for trial in self.trials())), None)

    @property
    def best(self) -> dict[str, Any]:
        """All that differs from the preset in the best trial, to pass to `hn.train`."""
        trial = self.best_trial()
        if trial is None:
            raise RunError(f"{self.folder.title} has no finished trial. Resume it.")
        return changed(self.plan.base, trial["settings"]).overrides

    def best_spec(self, seed: int | None = None) -> Spec:
        """By default with the next seed, which did not take part in choosing the settings."""
        check_seed(seed := self.plan.base.seed + 1 if seed is None else seed)
        spec = changed(self.plan.base, self.best)
        return replace(spec, seed=seed, versions=dict(versions(method_of(spec))))

    def train_best(self, seed: int | None = None, progress: bool = True) -> Run:
        return Run.start(self.best_spec(seed), progress)

    def importances(self) -> dict[str, float]:
        """Each setting's share in what sets the best trials apart (PED-ANOVA). Empty while too few have finished."""
        if len({trial.value for trial in self._trials() if trial.state is TrialState.COMPLETE}) < 3:
            return {}
        return optuna.importance.get_param_importances(self.study)

    def widen(self, trials: int) -> Self:
        """Raise the number of trials. `resume()` then runs them."""
        _check_trials(trials)
        self.check_same_code()
        with self.folder.claimed():
            self.plan = replace(self.plan, trials=max(trials, self.plan.trials))
            self.folder.set_plan(self.plan)
            self.folder.set_state(Status.CANCELLED)
        return self

    def _work(self, pool: Pool, device: str, on_done: Callable[[], None]) -> None:
        self.plan = plan = self.folder.plan()
        longest = min(plan.base.settings["epochs"], 2 * plan.base.settings["patience"])
        # Seeded by the trials so far too, or a resumed search would draw its first ones again.
        sampler = optuna.samplers.TPESampler(seed=(plan.base.seed + 7919 * len(self.study.trials)) % 2**32)
        pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, math.ceil(_WARM_UP_SHARE * longest))
        study = self._study(sampler=sampler, pruner=pruner)
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            _abandon(study, Trial(study, trial._trial_id))
        if failed := self._failed_runs():
            numbers = [*study.user_attrs.get("tried again", ()), *(trial.number for trial in failed)]
            study.set_user_attr("tried again", numbers)
            for trial in failed:
                study.enqueue_trial(trial.params)
        start = {key: plan.base.settings[key] for key in plan.vary}
        if not study.trials and all(value in plan.vary[key] for key, value in start.items()):
            study.enqueue_trial({key: plan.vary[key].index(value) for key, value in start.items()})
        places: dict[str, BaseDistribution] = {
            key: IntDistribution(0, len(values) - 1)
            if is_number(values[0])
            else CategoricalDistribution(range(len(values)))
            for key, values in plan.vary.items()
        }
        finished, asking = FinishedRuns(partial(pool.hardware, device)), threading.Lock()

        def try_one(train: Train) -> None:
            with asking:
                trial = study.ask(places)
            self._try(study, trial, train, finished, device)

        if left := plan.trials - self.counts()[0]:
            on_done()
            pool.run([try_one] * left, device, plan.trials, on_done, self.folder.cancel_file.exists)

    def _try(self, study: optuna.Study, trial: Trial, train: Train, finished: FinishedRuns, device: str) -> None:
        metric, reported, pruned = self.score.key, 0, False
        column = self.task.history_columns().index(f"validation_{metric}")

        def keep_going(epoch: Epoch) -> bool:
            nonlocal reported, pruned
            if epoch.epoch > reported and not pruned:
                trial.report(epoch[column], reported := epoch.epoch)
                pruned = trial.should_prune()
            return not pruned

        try:
            spec = replace(changed(self.plan.base, self._settings_of(trial)), device=device)
        except SettingsError as error:
            trial.set_user_attr("message", str(error))
            study.tell(trial, state=TrialState.FAIL)
            return
        if run := finished.find(spec):
            for epoch in run.history():
                trial.report(epoch[column], epoch.epoch)
        else:
            with RunFolder.created(spec) as run:
                train(run, keep_going)

        state = run.state()
        if state.status is Status.FINISHED:
            finished.add(run)
            trial.set_user_attr("run", run.id)
            study.tell(trial, Run(run).metrics["validation"][metric])
        elif state.status is Status.FAILED:
            trial.set_user_attr("run", run.id)
            trial.set_user_attr("message", state.message)
            study.tell(trial, state=TrialState.FAIL)
        else:
            run.delete()
            if pruned:
                study.tell(trial, state=TrialState.PRUNED)
            else:
                _abandon(study, trial)


def _abandon(study: optuna.Study, trial: Trial) -> None:
    """Its settings are tried again first."""
    trial.set_user_attr("stopped", True)
    study.tell(trial, state=TrialState.FAIL)
    study.enqueue_trial(trial.params)
