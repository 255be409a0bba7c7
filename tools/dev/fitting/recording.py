"""Run the default tracker through episodes, and record what its models saw and what was true."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from haartrack.direct import Pipeline
from haartrack.graph import load_graph
from haartrack.runtime.targets import TargetRegistry
from haartrack.stages.assess.target import TargetTracker
from haartrack.tools.dev.fitting.episodes import Episode
from haartrack.tools.evaluation import Figures, Run, Truth, summarise
from haartrack.values import Box, Command, Doubles, Frame, Track

Table = dict[str, Doubles]  # columns, with a row for each frame in which a candidate was judged


@dataclass(frozen=True)
class Recording:
    episode: Episode
    run: Run
    table: Table


def record_all(
    pool: Executor, episodes: Sequence[Episode], settings: Sequence[Mapping[str, Any]], seed: int = 0
) -> list[Recording]:
    """`settings` has those of each fold, so that no episode meets a model that was fitted on its clip."""
    return list(pool.map(_record, episodes, [settings[it.fold] for it in episodes], [seed] * len(episodes)))


def figures_by_kind(recordings: Sequence[Recording]) -> dict[str, Figures]:
    """The extra clips are grouped by their names up to the first underscore."""
    groups: dict[str, list[Run]] = {}
    for it in recordings:
        kind = it.episode.name.partition("_")[0] if it.episode.kind == "extra" else it.episode.kind
        groups.setdefault(kind, []).append(it.run)
    return {kind: summarise(runs) for kind, runs in groups.items()}


def _record(episode: Episode, settings: Mapping[str, Any], seed: int) -> Recording:
    pipeline, registry = Pipeline(load_graph("default", settings).without_sinks(), seed), TargetRegistry()
    truths: list[Doubles] = []
    tracks: list[Track] = []
    rows = []
    for index, (image, truth) in enumerate(episode):
        frame = Frame(image, index, index / 30)
        commands = [] if index else [registry.admit(Command(Box(*truth.round().tolist())), frame)]
        tracks.append(pipeline.step(registry.stamp(frame, commands))[0])
        truths.append(truth)
        tracker = pipeline.stages["assess"].trackers[0]
        if tracker.finding:
            rows.append(_row(tracker, truth, tracks[-1], was_lost=tracks[-2].box is None))
    boxes: list[Box | None] = []
    for track in tracks:
        boxes.append(track.box or boxes[-1])
    claimed, scores = np.array([it.box is not None for it in tracks]), np.array([it.score for it in tracks])
    run = Run(Truth.of(np.array(truths)), np.array(boxes), claimed, scores, np.ones(len(tracks) - 1))
    return Recording(
        episode, run, {name: np.array([row[name] for row in rows], float) for name in rows[0]} if rows else {}
    )


def _row(tracker: TargetTracker, truth: Doubles, track: Track, was_lost: bool) -> dict[str, Any]:
    assert tracker.finding is not None
    seen, fusion, true_box = tracker.finding.seen, tracker.fusion, Box(*truth.tolist())
    present = bool(np.isfinite(truth).all())
    return {
        "was_lost": was_lost,
        "found": track.box is not None,
        "presence_cues": tracker.presence.cues,
        "overlap": seen.box.overlap(true_box) if present else 0.0,
        "on_target": seen.box.shared_area(true_box) / seen.box.area if present else 0.0,
        "template_box": seen.box,
        "true_box": truth,
        # These are of the last frame in which the target was found.
        "trust_cues": fusion.cues,
        "edge_motion": fusion.edge_motion,
        "mask_edges": seen.mask.edges,
        "early_edges": fusion.early,
        "confidence_cues": tracker.confidence_cues,
        "hit": present and track.box is not None and track.box.overlap(true_box) >= 0.5,
    }
