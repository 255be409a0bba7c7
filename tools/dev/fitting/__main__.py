"""`python -m haartrack.tools.dev.fitting fit|score|search CLIPS`."""

import json
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from haartrack.graph import load_graph
from haartrack.jit import load_kernels
from haartrack.runtime.threads import one_thread
from haartrack.stages.assess import fitted
from haartrack.tools.cli.options import Settings, parse_settings
from haartrack.tools.dev.fitting import models
from haartrack.tools.dev.fitting.episodes import FOLDS, Episode, make_episodes
from haartrack.tools.dev.fitting.recording import Recording, figures_by_kind, record_all
from haartrack.tools.evaluation import find_clips

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

Extra = Annotated[Path | None, typer.Option(help="Generated clips, which are each run once.")]
Cache = Annotated[Path, typer.Option(help="Where the decoded frames and each fold's models are kept.")]
_CACHE = Path("build/fitting")
_REAL = ("forwards", "backwards", "middle")
_SETTING_OF = {
    "TRUST": "assess.outline.trust",
    "CALIBRATION": "assess.outline.calibration",
    "TRACKING": "assess.presence.tracking",
    "SEARCHING": "assess.presence.searching",
    "CONFIDENCE": "assess.presence.confidence",
}
_TEMPLATE_ALONE = {"assess.outline.trust": {"bias": -50.0}}
_FALSE_LOCK_COST = 0.5  # in auc, for the search
_INTERRUPTED_WEIGHT, _EXTRA_WEIGHT = 0.3, 0.15  # of f on those episodes, against the auc on the others


@app.command()
def fit(
    clips: Path, extra: Extra = None, cache: Cache = _CACHE, settings: Settings = None, rounds: int = 2
) -> None:
    """Fit every model for each fold and on all clips, and write the latter to the source.

    The presence models are fitted to what the tracker meets when it runs with them. So each round records
    with the last round's models, and fits to the recordings of all rounds (DAgger; Ross et al., 2011).
    """
    given = parse_settings(settings)
    folds: list[dict[str, Any]] = [{} for _ in range(FOLDS + 1)]  # the last has no clip held out
    with _prepared(clips, extra, cache) as (pool, episodes):
        alone = record_all(pool, episodes, [given | _TEMPLATE_ALONE] * FOLDS)
        _show("template alone", alone)
        for fold, chosen in enumerate(folds):
            trust, calibration = models.fit_trust(_without(alone, fold))
            chosen |= {_SETTING_OF["TRUST"]: trust, _SETTING_OF["CALIBRATION"]: calibration}
        recordings: list[Recording] = []
        for seed in range(rounds):
            latest = record_all(pool, episodes, [given | chosen for chosen in folds], seed)
            _show(f"round {seed + 1}", latest)
            recordings += latest
            for fold, chosen in enumerate(folds):
                chosen[_SETTING_OF["TRACKING"]] = models.fit_presence(
                    _without(recordings, fold), searching=False
                )
                chosen[_SETTING_OF["SEARCHING"]] = models.fit_presence(
                    _without(recordings, fold), searching=True
                )
                unspoilt = [it for it in _without(latest, fold) if it.episode.kind in _REAL]
                chosen[_SETTING_OF["CONFIDENCE"]] = models.fit_confidence(unspoilt)
    (cache / "folds.json").write_text(json.dumps(folds[:FOLDS]))
    lines = [f"{name} = {json.dumps(folds[FOLDS][key], indent=4)}" for name, key in _SETTING_OF.items()]
    Path(fitted.__file__).write_text(
        "\n".join([f'"""{fitted.__doc__}"""\n', *lines, ""]).replace("\n}", ",\n}")
    )


@app.command()
def score(
    clips: Path, extra: Extra = None, cache: Cache = _CACHE, settings: Settings = None, seed: int = 0
) -> None:
    """Run every episode with the models that `fit` made without its clip."""
    with _prepared(clips, extra, cache) as (pool, episodes):
        _show("cross-validated", record_all(pool, episodes, _folds(cache, parse_settings(settings)), seed))


@app.command()
def search(
    clips: Path, names: list[str], extra: Extra = None, cache: Cache = _CACHE, seconds: float = 3600
) -> None:
    """Search the named parameters with Optuna, each within a factor of two of its default.

    One run is noisy, so it prints the median of the best quarter of the trials, not the best trial.
    """
    import optuna

    nodes = load_graph("default").nodes
    defaults = {
        name: reduce(getattr, name.split(".")[1:], nodes[name.split(".")[0]].params) for name in names
    }
    with _prepared(clips, extra, cache) as (pool, episodes):

        def objective(trial: optuna.Trial) -> float:
            factors = {name: trial.suggest_float(name, 0.5, 2, log=True) for name in names}
            tried = {name: defaults[name] * factor for name, factor in factors.items()}
            return _merit(record_all(pool, episodes, _folds(cache, tried), trial.number))

        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=0, multivariate=True)
        )
        study.optimize(
            objective, timeout=seconds, catch=ValueError
        )  # a value out of its range fails its trial
    done = sorted((trial for trial in study.trials if trial.value), key=lambda trial: -(trial.value or 0))
    for name in names:
        factor = np.median([trial.params[name] for trial in done[: len(done) // 4 + 1]])
        print(f"--set {name}={defaults[name] * factor:.3g}")


@contextmanager
def _prepared(clips: Path, extra: Path | None, cache: Path) -> Iterator[tuple[Executor, list[Episode]]]:
    load_graph("default")
    load_kernels()  # once, for all workers
    with one_thread():
        episodes = make_episodes(find_clips(clips), find_clips(extra) if extra else [], cache)
        with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("fork")) as pool:
            yield pool, episodes


def _folds(cache: Path, settings: dict[str, Any]) -> list[dict[str, Any]]:
    return [fold | settings for fold in json.loads((cache / "folds.json").read_text())]


def _without(recordings: Sequence[Recording], fold: int) -> list[Recording]:
    return [it for it in recordings if it.episode.fold != fold]


def _merit(recordings: Sequence[Recording]) -> float:
    merit = 0.0
    for kinds, weight in (_REAL, 1.0), (("cut", "wall"), _INTERRUPTED_WEIGHT), (("extra",), _EXTRA_WEIGHT):
        runs = [it.run.figures for it in recordings if it.episode.kind in kinds]
        gains = [(run.auc if kinds is _REAL else run.f) - _FALSE_LOCK_COST * run.false_lock for run in runs]
        merit += weight * sum(gains) / max(len(gains), 1)
    return merit


def _show(title: str, recordings: Sequence[Recording]) -> None:
    print(f"{title}: merit {_merit(recordings):.4f}")
    for kind, figures in figures_by_kind(recordings).items():
        print(
            f"  {kind:10} auc {figures.auc:.3f}  f {figures.f:.3f}  false_lock {figures.false_lock:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    app()
