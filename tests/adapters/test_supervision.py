from pathlib import Path

import numpy as np
import pytest

from haartrack import Box, State, Track

sv = pytest.importorskip("supervision")

from haartrack.tools.adapters.supervision import DetectionsTracker, to_boxes, to_detections  # noqa: E402

GRAPH = Path(__file__).with_name("doubtful.toml")


def squares(*corners):
    image = np.zeros((72, 96, 3), np.uint8)
    for x, y in corners:
        image[y : y + 12, x : x + 12] = 255
    return image


def detected(*corners, **fields):
    return sv.Detections(np.array([(x, y, x + 12, y + 12) for x, y in corners], float), **fields)


def test_boxes_go_out_as_corners_and_come_back():
    tracks = {7: Track(Box(1, 2, 30, 40), 0.5, State.OCCLUDED), 3: Track(None, 0.1, State.LOST)}
    detections = to_detections(tracks)
    assert detections.xyxy.tolist() == [[1, 2, 31, 42]]
    assert (*detections.tracker_id, *detections.confidence, *detections["state"]) == (7, 0.5, "occluded")
    assert to_boxes(detections) == [(1, 2, 30, 40)]
    assert to_detections({3: tracks[3]}).is_empty()


def test_detections_are_followed_with_their_classes_and_can_be_drawn():
    tracker = DetectionsTracker(GRAPH)
    named = {"class_name": np.array(["cat"])}
    tracker.update(squares((10, 10)), detected((10, 10), class_id=np.array([15]), data=named))
    tracker.update(squares((11, 10), (60, 40)), detected((60, 40), class_id=np.array([2])))
    found = tracker.update(image := squares((12, 10), (62, 41)))
    np.testing.assert_allclose(found.xyxy, detected((12, 10), (62, 41)).xyxy, atol=1.5)
    assert (found.tracker_id.tolist(), found.class_id.tolist()) == ([0, 1], [15, 2])
    assert found["class_name"].tolist() == ["cat", ""]
    for annotator in sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator():
        annotator.annotate(image, found)
    assert (image[..., 0] != image[..., 1]).any()


def test_a_lost_target_is_left_out_until_a_detection_with_its_id_corrects_it():
    tracker = DetectionsTracker(GRAPH)
    tracker.update(squares((10, 10)), detected((10, 10), class_id=np.array([15])))
    nothing = tracker.update(squares())
    assert nothing.is_empty()
    sv.TraceAnnotator().annotate(squares(), nothing)
    found = tracker.update(squares((70, 50)), detected((70, 50), tracker_id=np.array([0])))
    np.testing.assert_allclose(found.xyxy, detected((70, 50)).xyxy, atol=1.5)
    assert (*found.tracker_id, *found.class_id) == (0, 15)


def labelled(boxes, names, **fields):
    """A detection's class is the length of its name."""
    fields = {key: np.array(values) for key, values in fields.items()}
    classes, data = np.array([len(name) for name in names]), {"class_name": np.array(names)}
    detections = sv.Detections(np.zeros((len(boxes), 4)), class_id=classes, data=data, **fields)
    detections.xyxy[:] = boxes  # the constructor refuses NaN, but later arithmetic can bring it in
    return detections


def summary(found):
    return list(zip(found.tracker_id, found.class_id, found["class_name"], strict=True))


LEFT, RIGHT = (10, 10, 22, 22), (60, 40, 72, 52)
IMAGE = squares((10, 10), (60, 40))
UNUSABLE = [(95, 10, 120, 30), (200, 0, 220, 20), (5, 5, 5, 20), (np.nan,) * 4, (0, 0, np.inf, 9)]


@pytest.mark.parametrize("bad", UNUSABLE)
@pytest.mark.parametrize(("ids", "expected"), [({}, (0, 1)), ({"tracker_id": [3, 4, 8]}, (3, 8))])
def test_an_unusable_box_costs_no_other_detection_its_place_or_class(bad, ids, expected, caplog):
    tracker = DetectionsTracker(GRAPH)
    tracker.update(IMAGE, labelled([LEFT, bad, RIGHT], ["cat", "sliver", "horse"], **ids))
    found = tracker.update(IMAGE)
    assert summary(found) == [(expected[0], 3, "cat"), (expected[1], 5, "horse")]
    np.testing.assert_allclose(found.xyxy, [LEFT, RIGHT], atol=1.5)
    (message,) = caplog.messages
    assert "skipped a box" in message


def test_a_pending_detection_waits_for_its_id(caplog):
    tracker, names = DetectionsTracker(GRAPH), ["cat", "horse"]
    pending = sv.annotators.utils.PENDING_TRACK_ID
    assert tracker.update(IMAGE, labelled([LEFT, RIGHT], names, tracker_id=[pending] * 2)).is_empty()
    found = tracker.update(IMAGE, labelled([LEFT, RIGHT], names, tracker_id=[pending, 1]))
    assert summary(found) == [(1, 5, "horse")]
    found = tracker.update(IMAGE, labelled([LEFT, RIGHT], names, tracker_id=[2, 1]))
    assert summary(found) == [(1, 5, "horse"), (2, 3, "cat")] and not caplog.messages


def test_of_detections_with_one_id_the_most_confident_usable_one_holds():
    tracker = DetectionsTracker(GRAPH)
    boxes, names = [LEFT, UNUSABLE[0], RIGHT], ["cat", "sliver", "horse"]
    found = tracker.update(IMAGE, labelled(boxes, names, tracker_id=[7] * 3, confidence=[0.8, 0.9, 0.3]))
    assert summary(found) == [(7, 3, "cat")]
    np.testing.assert_allclose(found.xyxy, [LEFT], atol=1.5)


def test_an_unusable_correction_leaves_its_target_as_it_was():
    tracker = DetectionsTracker(GRAPH)
    tracker.update(IMAGE, labelled([LEFT], ["cat"]))
    found = tracker.update(IMAGE, labelled([UNUSABLE[0], RIGHT], ["sliver", "horse"], tracker_id=[0, -5]))
    assert summary(found) == [(0, 3, "cat")]
    np.testing.assert_allclose(found.xyxy, [LEFT], atol=1.5)


def test_a_new_class_does_not_keep_the_old_name():
    tracker = DetectionsTracker(GRAPH)
    tracker.update(IMAGE, labelled([LEFT], ["cat"]))
    found = tracker.update(IMAGE, detected((10, 10), tracker_id=np.array([0]), class_id=np.array([9])))
    assert summary(found) == [(0, 9, "")]
