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
