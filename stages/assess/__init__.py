"""The cluster and threat assessment stage."""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from haartrack.stages.assess.alignment import normal_equations
from haartrack.stages.assess.clusters import find_peaks
from haartrack.stages.kernels.lattice import BIN, CELL, WINDOW, lattice_shape, sample_view
from haartrack.values import Particles, PerTarget, Scores, Windows
from haartrack.values.appearance import MARGIN, Belief, Integrals, LatticeModel, Pose

MID = WINDOW / BIN / 2
LANE = np.float32([[1] * 12 + [0.3] * 3 + [0.0]])


@cache
def _trust(rows, columns):
    y, x = np.linspace(-1, 1, 2 * rows + 1)[:, None], np.linspace(-1, 1, 2 * columns + 1)
    return np.exp(-1.0 * (x * x + y * y)).astype(np.float32)


def _pose(affine, x, y, rows, columns):
    (xx, xy, left), (yx, yy, top) = affine.tolist()
    return Pose(
        xx * x + xy * y + left,
        yx * x + yy * y + top,
        math.hypot(xx, yx) * CELL * columns / MARGIN,
        math.hypot(xy, yy) * CELL * rows / MARGIN,
        math.atan2(yx, xx),
    )


@dataclass
class _History:
    pose: Pose
    first: Pose
    usual: float = 0.8
    lost_for: int = 0


@dataclass
class Assessment:
    _histories: PerTarget[_History] = field(default_factory=dict)

    def step(
        self,
        windows: PerTarget[Windows],
        particles: PerTarget[Particles],
        scores: PerTarget[Scores],
        integrals: PerTarget[Integrals],
        models: PerTarget[LatticeModel],
    ) -> PerTarget[Belief]:
        beliefs = {}
        for target, cut in windows.items():
            if cut.given:
                rows, columns = lattice_shape(cut.given)
                pose = Pose(*cut.given.centre, cut.given.w, cut.given.h)
                self._histories[target] = _History(pose, pose)
                view = sample_view(
                    integrals[target].sums[0], MID, MID, CELL * columns, CELL * rows, rows, columns
                )
                beliefs[target] = Belief(
                    pose, True, 1.0, 0, view, (), np.empty((0, rows, columns, 16), np.float32)
                )
            else:
                beliefs[target] = self._assess(
                    self._histories[target],
                    particles[target],
                    scores[target],
                    integrals[target],
                    models[target],
                )
        return beliefs

    def _assess(self, history, cloud, scores, integrals, model):
        sums, affines = integrals.sums, integrals.affines
        rows, columns, _ = model.weights.shape
        peaks = find_peaks(
            sums, affines, model.corners, cloud.boxes, cloud.window, scores.values, 4 + 2 * (len(sums) - 1)
        ).tolist()
        home = _pose(affines[0], MID, MID, rows, columns)

        def merit(peak):
            k, x, y, score = peak
            pose = _pose(affines[int(k)], x, y, rows, columns)
            d2 = ((pose.cx - home.cx) ** 2 + (pose.cy - home.cy) ** 2) / (home.w * home.h)
            return score * (1 - 0.4 * (1 - math.exp(-d2 / (2 * 0.8**2))))

        peaks.sort(key=merit, reverse=True)
        k, x, y, score = peaks[0]
        k = int(k)
        w, h = CELL * columns, CELL * rows
        view = sample_view(sums[k], x, y, w, h, rows, columns)
        gram = normal_equations(view, model.template, _trust(rows, columns), LANE, 3.0)
        ncc = gram[5, 6] / math.sqrt(gram[5, 5] * gram[6, 6] + 1e-9)
        A = gram[:6, :6] + np.eye(6) * 1e-3
        sol = np.linalg.solve(A, gram[:6, 6])
        dx, dy, dw, dh, da = (sol[:5] / max(sol[5], 0.5) * max(ncc, 0) ** 0).tolist()
        ds, dr = (dw + dh) / 2 * 0.5, (dw - dh) / 2 * 0.0
        ds, dr = min(max(ds, -0.08), 0.08), min(max(dr, -0.05), 0.05)
        pose = _pose(affines[k], x + dx * 0.0, y + dy * 0.0, rows, columns)
        dr -= 0.0 * math.log(pose.w / pose.h * history.first.h / history.first.w) / 2
        angle = pose.angle + min(max(da * 0.0, -0.15), 0.15)
        angle -= 0.01 * math.sin(angle)
        small = min(pose.w, pose.h) < 4
        if small:
            ds, dr = max(ds, 0), 0
        pose = Pose(pose.cx, pose.cy, pose.w * math.exp(ds + dr), pose.h * math.exp(ds - dr), angle)

        relative = merit(peaks[0]) / history.usual
        found = relative > (0.5 if history.lost_for > 0 else 0.25)
        threats, cells = [], []
        for other, tx, ty, s in peaks[1:]:
            if s > 0.5 * score and other == k and found:
                threats.append(_pose(affines[k], tx, ty, rows, columns))
                cells.append(sample_view(sums[k], tx, ty, w, h, rows, columns)[1::2, 1::2])
        lead = None
        if found:
            history.pose, history.lost_for = pose, 0
            history.usual += 0.03 * (score - history.usual)
            if 1:
                view = sample_view(
                    sums[k],
                    x + dx * 0.0,
                    y + dy * 0.0,
                    w * math.exp(ds + dr),
                    h * math.exp(ds - dr),
                    rows,
                    columns,
                )
        else:
            history.lost_for += 1
            if k and score > 0.4 * history.usual:
                lead = pose
        cells = np.array(cells, np.float32).reshape(-1, rows, columns, 16)
        return Belief(history.pose, found, min(max(relative, 0.0), 1.0), k, view, tuple(threats), cells, lead)
