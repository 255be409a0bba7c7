"""Woodley et al., figs. 1, 2 and 5: the local model by itself, on patches cut at the true boxes."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from haartrack.errors import InputError
from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.stages.papers.woodley.appearance import GRID, LocalModel
from haartrack.stages.papers.woodley.occlusion import OcclusionParams
from haartrack.stages.papers.woodley.patches import PATCH
from haartrack.stages.papers.woodley.training import Training
from haartrack.tools.experiments.figures import Result, chart, new_figure, picture
from haartrack.tools.experiments.learning import labelled_views, view_of
from haartrack.tools.experiments.setup import Setup, as_frames
from haartrack.values import Box, Bytes, Doubles, Frame

DEMO_CLEAR, DEMO_OCCLUDED = range(40), range(205, 218)
UPDATES = 200
HELD_OUT = 0.1  # this fraction of the clear frames, at their end, is left out of training
WINDOW = 160  # pixels along a side of fig. 5's test image
SQUARES = range(5, 156, 5)
TABULATED = 5, 20, 40, 70, 100, 155
THRESHOLDS = OcclusionParams.least_likelihood, 0.002, 0.005  # the tracker's, and two more sensitive
TRIALS = 100  # for each size of square


def model(setup: Setup) -> Iterator[Result]:
    clip = setup.clip()
    clear, occluded = setup.clear, setup.occluded
    if setup.data is None:
        clear, occluded = clear or DEMO_CLEAR, occluded or DEMO_OCCLUDED
    if clear is None or occluded is None:
        raise InputError("say which frames are which, with --clear A:B and --occluded A:B")
    views, hidden = (
        list(labelled_views(islice(as_frames(clip.images()), span.start, span.stop), clip.truth))
        for span in (clear, occluded)
    )
    if len(views) < 2 or not hidden:
        raise InputError(f"{clip.name} must have two boxes in the clear frames, and one in the occluded")
    random = np.random.default_rng(setup.seed)
    learnt = Training(views[: int(len(views) * (1 - HELD_OUT))], UPDATES, random).finish()

    last = int(np.flatnonzero(clip.truth.present[: clear.stop])[-1])
    box = views[-1].box
    affine = window_affine(box.centre, (box.w / WINDOW, box.h / WINDOW), (WINDOW, WINDOW))
    (test,) = cut_windows(
        next(islice(clip.images(), last, None)), np.array([affine]), (WINDOW, WINDOW), grey=True
    )

    yield _bases(learnt, views[-1].patch())
    yield _coefficient_shift(learnt, [view.patch() for view in views], [view.patch() for view in hidden])
    yield _squares(learnt, test, random)


def detection_rates(
    learnt: LocalModel, test: Bytes, side: int, threshold: float, random: np.random.Generator
) -> Doubles:
    """The true and false positive rates, in pixels, for black squares of one size at random places."""
    rates, zoom = [], WINDOW // PATCH
    for x, y in random.integers(WINDOW - side + 1, size=(TRIALS, 2)):
        square = np.zeros(test.shape, np.bool_)
        square[y : y + side, x : x + side] = True
        patch = view_of(Frame(test * ~square, 0, 0.0), Box(0, 0, WINDOW, WINDOW)).patch()
        mask = learnt.outliers(patch, threshold, OcclusionParams.least_area).repeat(zoom, 0).repeat(zoom, 1)
        rates.append((mask[square].mean(), mask[~square].mean()))
    return np.asarray(np.mean(rates, axis=0))


def _basis_images(learnt: LocalModel) -> Doubles:
    """The bases as (BASES, PATCH, PATCH) images: white is zero and black is a basis's largest entry."""
    return np.asarray(255 * (1 - learnt.bases / learnt.bases.max(axis=0)).T.reshape(-1, PATCH, PATCH), float)


def _bases(learnt: LocalModel, patch: Bytes) -> Result:
    tiles = np.pad(_basis_images(learnt), ((0, 0), (0, 1), (0, 1)), constant_values=190)
    sheet = np.block([list(row) for row in np.split(tiles, GRID)])
    reconstruction = learnt.reconstruct(patch)
    figure = new_figure(7.5, 4.9)
    axes = figure.subplot_mosaic([["a", "b"], ["a", "c"]], width_ratios=(2.1, 1))
    picture(axes["a"], sheet, "(a) the bases")
    picture(axes["b"], patch, "(b) a patch that was not learnt from")
    picture(axes["c"], reconstruction, "(c) Bh")

    unit = learnt.bases / np.linalg.norm(learnt.bases, axis=0)
    cosines = (unit.T @ unit)[np.triu_indices(len(tiles), 1)]
    numbers = {
        "pixels in a support": float(learnt.supports.sum(axis=1).mean()),
        "mean cosine between bases": float(cosines.mean()),
        "mean error of Bh (grey levels)": float(np.abs(reconstruction - patch).mean()),
    }
    return Result("woodley-fig1", figure, numbers, [list(numbers), [f"{it:.3g}" for it in numbers.values()]])


def _coefficient_shift(learnt: LocalModel, clear: list[Bytes], occluded: list[Bytes]) -> Result:
    on_clear, on_occluded = (
        np.array([learnt.coefficients(one) for one in some]) for some in (clear, occluded)
    )
    shifts = np.abs(on_occluded.mean(axis=0) - on_clear.mean(axis=0)) / np.maximum(on_clear.std(axis=0), 1)
    basis = int(shifts.argmax())
    values = {"clear": on_clear[:, basis], "occluded": on_occluded[:, basis]}

    left, right = (figure := new_figure(9, 2.6)).subfigures(1, 2, squeeze=False).flat
    axes = chart(left, f"coefficient {basis} (grey levels)", "share of frames")
    bins = np.histogram_bin_edges(np.concatenate(list(values.values())), 40).tolist()
    for name, some in values.items():
        axes.hist(some, bins, weights=np.full(len(some), 1 / len(some)), alpha=0.7, label=name)
    axes.legend(frameon=False)
    examples = {
        "its basis": _basis_images(learnt)[basis],
        "clear": clear[-1],
        "occluded": occluded[len(occluded) // 2],
    }
    for place, (title, image) in enumerate(examples.items(), 1):
        picture(right.add_subplot(1, 3, place), image, title)

    row = [str(basis), *(f"{some.mean():.0f} ± {some.std():.0f}" for some in values.values())]
    return Result("woodley-fig2", figure, {"basis": basis, **values}, [["basis", *values], row])


def _squares(learnt: LocalModel, test: Bytes, random: np.random.Generator) -> Result:
    axes = chart(figure := new_figure(5, 3.8), "false positive rate", "true positive rate")
    curves, table = [], [["true / false positive rate", *(f"{side} px" for side in TABULATED)]]
    for threshold in THRESHOLDS:
        rates = {side: detection_rates(learnt, test, side, threshold, random) for side in SQUARES}
        hits, alarms = np.transpose(list(rates.values()))
        axes.plot(alarms, hits, ".-", label=f"θ_fg = {threshold:g}")
        curves.append({"threshold": threshold, "true_positive_rate": hits, "false_positive_rate": alarms})
        table.append(
            [f"θ_fg = {threshold:g}", *("{:.2f} / {:.2f}".format(*rates[side]) for side in TABULATED)]
        )
    axes.set(xlim=(-0.02, 1), ylim=(-0.02, 1.05), title="Black squares, from 5 px (lower left) to 155 px")
    axes.legend(frameon=False, loc="lower right")
    return Result("woodley-fig5", figure, {"squares": list(SQUARES), "curves": curves}, table)
