"""The feature reselection stage."""

import math
from dataclasses import dataclass, field
import numpy as np
from haartrack.stages.kernels.colours import COLOUR_BINS
from haartrack.stages.kernels.lattice import *
from haartrack.stages.reselect.palette import learn_colours
from haartrack.stages.reselect.scatter import *
from haartrack.values import PerTarget, Windows, Track
from haartrack.values.appearance import *

F = np.float32
_t = np.sin(np.pi * (np.arange(SPAN) + 0.5) / SPAN) ** 0.5
TAPER = np.outer(_t, _t)
TAPER = (TAPER / np.sqrt((TAPER**2).mean()))[..., None].astype(F) * F([1] * 15 + [0])

SHRINK = (np.eye(16) * 1.0 + 1 - 1.0).astype(F)


class Learner:
    def __init__(self, belief):
        v = belief.view
        self.rows, self.columns = r, c = v.shape[0] // 2, v.shape[1] // 2
        self.template = v.copy()
        self.first = v.copy()
        self.slow = v.copy()
        self.lk = v.copy()
        self.var = np.full((r, c, 16), 0.02, F)
        self.scatter = np.zeros((FREQUENCIES, 16, 2, 16), F)
        self.hist = np.zeros((2, COLOUR_BINS), F)
        self.w = np.zeros((r, c, 16), F)
        self.n = 0
        y, x = ((np.arange(r) + 0.5) / r * 2 - 1)[:, None], (np.arange(c) + 0.5) / c * 2 - 1
        self.ridge = (0.03 * (1 + 2.0 * (x * x + y * y)))[..., None].astype(F)
        inner = np.clip((1 / MARGIN - abs(y)) * r / 2 + 0.5, 0, 1) * np.clip(
            (1 / MARGIN - abs(x)) * c / 2 + 0.5, 0, 1
        )
        k = inner * np.exp(-0.5 * (x * x + y * y))
        self.ckernel = (k / k.sum() - 0.5 * (1 - inner) / (1 - inner).sum()).astype(F)
        self.threats = np.zeros((0, r, c, 16), F)
        self.tw = np.zeros(0, F)

    def learn(self, cut, integrals, belief, track):
        r, c = self.rows, self.columns
        k, pose = belief.window, belief.pose
        x, y, w, h = to_bins.py_func(integrals.affines[k], *pose[:4])
        n = self.n
        self.n += 1
        rate = 0.02 * belief.confidence**0
        fast = max(rate, 1 / (n + 10))
        view = belief.view
        if n == 1:
            for t in (self.template, self.first, self.lk):
                t[..., 15] = view[..., 15]
        d = view - self.template
        self.var += F(fast) * (d[1::2, 1::2] ** 2 - self.var)
        self.template = self.template + F(fast) * d
        self.lk = self.lk + F(0.02) * (view - self.lk)
        colours = learn_colours(
            self.hist,
            cut.pixels[k],
            x * BIN,
            y * BIN,
            w * BIN / MARGIN,
            h * BIN / MARGIN,
            1.0 if n == 0 else 0.03,
        )
        every = 3
        if n % every == 0:
            cells = (
                sample_view(integrals.sums[k], x, y, CELL * SPAN, CELL * SPAN, SPAN, SPAN)[1::2, 1::2] * TAPER
            )
            absorb(
                self.scatter,
                cells,
                *fourier_matrices(SPAN, SPAN),
                max(every * 0.02, 1 / (n / every + 1)),
                SHRINK,
            )
        a = 0.15
        mean = self.template * F(1 - a) + self.first * F(a)
        gap = mean[1::2, 1::2].copy()
        if s := 0.0:
            gap = gap * F(1 - s) + F(s / 4) * (
                mean[:-1:2, 1::2] + mean[2::2, 1::2] + mean[1::2, :-1:2] + mean[1::2, 2::2]
            )
        gap[..., 15] = 0
        diag = self.ridge + F(1.0) * self.var
        self.tw *= F(0.95)
        if len(belief.threat_cells) and 0.0:
            self.threats = np.concatenate((self.threats, belief.threat_cells[:1] * F([1] * 15 + [0])))[-8:]
            self.tw = np.append(self.tw, F(0.0))[-8:]
        if n % every == 0:
            down, across = fourier_matrices(r, c)
            X = self.threats.reshape(-1, r * c * 16)

            def A(v):
                out = scatter_times(self.scatter, v, down, across) * F(1.0) + diag * v
                if len(X):
                    out += ((X @ v.ravel() * self.tw) @ X).reshape(v.shape)
                return out

            pre = 1 / (
                diag
                + F(1.0)
                * np.einsum("fcc->c", self.scatter[:, :, 0])
                / F(SPAN * SPAN / 2)
                * F(SPAN * SPAN / 2)
                * F(1.0)
            )
            wv = self.w
            res = gap - A(wv)
            z = res * pre
            p = z
            rz = np.vdot(res, z)
            for i in range(2 if n else 20):
                q = A(p)
                al = rz / (np.vdot(p, q) + F(1e-20))
                wv = wv + al * p
                res = res - al * q
                z = res * pre
                rz2 = np.vdot(res, z)
                p = z + rz2 / (rz + F(1e-20)) * p
                rz = rz2
            self.w = wv
        cs = 0.45
        weights = self.w * F((1 - cs) / (np.vdot(self.w, gap) + 1e-9))
        if m := 0.0:
            nv = gap / diag
            weights = weights * F(1 - m) + nv * F(m * (1 - cs) / (np.vdot(nv, gap) + 1e-9))
        weights[..., 15] = self.ckernel * F(cs / 0.7)
        a = 0.15
        self.model = LatticeModel(weights, fold(weights), self.lk * F(1 - a) + self.first * F(a), colours)


@dataclass
class Reselection:
    _learners: dict = field(default_factory=dict)

    def step(
        self,
        windows: PerTarget[Windows],
        integrals: PerTarget[Integrals],
        beliefs: PerTarget[Belief],
        tracks: PerTarget[Track],
    ) -> PerTarget[LatticeModel]:
        for t, cut in windows.items():
            if cut.given:
                self._learners[t] = Learner(beliefs[t])
            if beliefs[t].found:
                self._learners[t].learn(cut, integrals[t], beliefs[t], tracks[t])
        return {t: self._learners[t].model for t in windows}
