"""What the default pipeline does about change, occluders, look-alikes and loss."""

import cv2
import numpy as np
import pytest

from haartrack import Box, MultiTracker, State, Tracker
from haartrack.tools.scene import Scene


def texture(seed, size, grain=6):
    shape = (size[1] // grain + 2, size[0] // grain + 2, 3)
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, shape, np.uint8), size)


GROUND = texture(0, (480, 320), 14) // 3 + np.uint8([60, 90, 20])
THING = texture(1, (48, 48)) // 2 + np.uint8([0, 10, 125])
WALL = texture(2, (480, 320)) // 4 + np.uint8([180, 160, 150])


def picture(*things, ground=GROUND):
    """Each thing is a centre x and y, and perhaps a scale and an angle in degrees."""
    image = ground.copy()
    for x, y, scale, angle in ((*thing, 1, 0)[:4] if len(thing) == 2 else thing for thing in things):
        place = cv2.getRotationMatrix2D((23.5, 23.5), angle, scale) + np.array(
            [[0, 0, x - 24], [0, 0, y - 24]]
        )
        cv2.warpAffine(THING, place, image.shape[1::-1], image, borderMode=cv2.BORDER_TRANSPARENT)
    return image


def at(x, y, scale=1):
    return Box.around(x, y, 48 * scale, 48 * scale)


def follow(images, *boxes, times=None, **options):
    """Each target's tracks."""
    tracker = MultiTracker(**options)
    steps = [
        tracker.update(image, add=() if index else boxes, time=times and times[index])
        for index, image in enumerate(images)
    ]
    return [[step[target] for step in steps] for target in range(len(boxes))]


@pytest.mark.parametrize("growth", [0.99, 1.0, 1.012])
def test_the_box_follows_a_change_of_size(growth):
    (tracks,) = follow([picture((150 + 2 * t, 160, growth**t, 0)) for t in range(70)], at(150, 160))
    assert tracks[-1].box.overlap(at(288, 160, growth**69)) > 0.85


def test_a_spinning_target_is_followed():
    (tracks,) = follow([picture((150 + t, 160, 1, 2 * t)) for t in range(91)], at(150, 160))
    assert tracks[-1].box.overlap(at(240, 160)) > 0.8


def test_the_motion_model_uses_the_time_between_frames():
    times = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12]
    (tracks,) = follow([picture((40 + 32 * t, 160)) for t in times], at(40, 160), times=times)
    assert tracks[-1].box.overlap(at(424, 160)) > 0.8


def test_the_mask_covers_an_occluder_which_is_not_adopted_however_long_it_stays():
    clear = picture((240, 160))
    covered = clear.copy()
    covered[:, :236] = WALL[:, :236]
    (tracks,) = follow([clear] * 20 + [covered] * 100 + [clear] * 5, at(240, 160))
    assert {track.state for track in tracks[:20] + tracks[-2:]} == {State.TRACKED}
    assert {track.state for track in tracks[20:120]} == {State.OCCLUDED}
    left, _, right = np.array_split(tracks[119].mask, 3, axis=1)
    assert left.mean() > 0.9 and not right.any()
    assert min(track.box.overlap(at(240, 160)) for track in tracks) > 0.8


@pytest.mark.parametrize("meanwhile", [GROUND, WALL, np.zeros_like(WALL)], ids=["gone", "cut", "black"])
def test_a_target_that_vanishes_is_lost_at_once_and_found_far_away(meanwhile):
    # A tour of this frame takes 12 frames, and one visit in four guesses too wrong a size.
    (tracks,) = follow([picture((60, 60))] * 15 + [meanwhile] * 30 + [picture((420, 270))] * 60, at(60, 60))
    assert {(track.state, track.box, track.score) for track in tracks[15:45]} == {(State.LOST, None, 0)}
    assert tracks[-1].box.overlap(at(420, 270)) > 0.8


def test_without_the_search_it_stays_lost():
    images = [picture((60, 60))] * 15 + [picture((420, 270))] * 25
    (tracks,) = follow(images, at(60, 60), settings={"particles.search": False, "particles.scout": False})
    assert tracks[-1].state is State.LOST


def test_a_box_stays_in_the_frame_and_a_target_that_leaves_it_is_lost():
    (tracks,) = follow([picture((400 + 3 * t, 160)) for t in range(60)], at(400, 160))
    assert max(track.box.x + track.box.w for track in tracks if track.box) == 480
    assert {track.state for track in tracks[37:]} == {State.LOST}


def test_a_twin_that_passes_is_named_as_a_threat_and_not_followed():
    twins = [(100 + 4 * t, 212) for t in range(70)]
    (tracks,) = follow([picture((240, 160), twin) for twin in twins], at(240, 160))
    named = [threat.overlap(at(*twins[t])) > 0.6 for t in range(20, 50) for threat in tracks[t].threats]
    assert len(named) >= 27 and all(named)
    assert not tracks[2].threats
    assert min(track.box.overlap(at(240, 160)) for track in tracks) > 0.8


def test_a_target_whose_object_has_gone_does_not_take_anothers():
    images = [picture((200, 160), (260, 160))] * 15 + [picture((260, 160))] * 30
    first, second = follow(images, at(200, 160), at(260, 160))
    assert {track.state for track in first[15:]} == {State.LOST}
    assert second[-1].box.overlap(at(260, 160)) > 0.8


def test_two_boxes_given_on_one_object_both_stay_on_it():
    both = follow([picture((200 + 2 * t, 160)) for t in range(20)], at(200, 160), at(202, 160))
    assert all(tracks[-1].box.overlap(at(238, 160)) > 0.8 for tracks in both)


def test_the_demo_scene_is_tracked_and_its_hidden_span_reported():
    scene = Scene((480, 270), seed=3)
    (tracks,) = follow(scene, scene.box(0))
    assert min(tracks[t].box.overlap(scene.box(t)) for t in [*range(200), *range(265, 300)]) > 0.7
    assert {track.state for t, track in enumerate(tracks) if scene.hidden(t) > 0.99} == {State.LOST}


def test_grey_video_is_tracked_past_a_look_alike():
    scene = Scene((480, 270), 190)
    (tracks,) = follow((cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in scene), scene.box(0))
    assert min(track.box.overlap(scene.box(t)) for t, track in enumerate(tracks)) > 0.7


def melting(t):
    """The thing gives way to a dull copy of itself over 60 frames, and is back elsewhere at frame 100."""
    dull = cv2.addWeighted(picture((150, 160)), 1 - min(t / 60, 1), DECOY, min(t / 60, 1), 0)
    return picture((330, 200), ground=dull) if t >= 100 else dull


DECOY = GROUND.copy()
DECOY[136:184, 126:174] = texture(5, (48, 48)) // 2 + np.uint8([125, 0, 0])


@pytest.mark.parametrize(("scout", "end"), [(True, (330, 200)), (False, (150, 160))])
def test_the_redetector_takes_the_box_back_from_something_that_it_has_learnt(scout, end):
    (tracks,) = follow([melting(t) for t in range(200)], at(150, 160), settings={"particles.scout": scout})
    assert tracks[99].box.overlap(at(150, 160)) > 0.6
    assert tracks[99].score < tracks[5].score
    assert tracks[-1].box.overlap(at(*end)) > 0.6


def test_the_redetector_does_not_take_another_targets_object():
    images = [picture((330, 200), ground=melting(min(t, 99))) for t in range(200)]
    first, second = follow(images, at(150, 160), at(330, 200))
    assert first[-1].box.overlap(at(150, 160)) > 0.6 and second[-1].box.overlap(at(330, 200)) > 0.8


def test_a_target_that_changes_for_good_is_kept():
    (tracks,) = follow([melting(min(t, 99)) for t in range(250)], at(150, 160))
    assert min(track.box.overlap(at(150, 160)) for track in tracks[100:]) > 0.6


def test_background_in_a_loose_box_is_no_occluder():
    images = [
        picture((100 + 3 * t, 160), ground=texture(7, (480, 320), 30) // np.uint8((1, 1, 8)))
        for t in range(60)
    ]
    (tracks,) = follow(images, Box.around(108, 160, 66, 50))
    assert sum(track.state is State.OCCLUDED for track in tracks) <= 3


def test_two_targets_that_touch_for_good_still_follow_their_size():
    def places(t):
        return [(240 + side * 22 * 1.008**t, 160 + side * 8, 1.008**t, 90 + 90 * side) for side in (-1, 1)]

    both = follow([picture(*places(t)) for t in range(60)], *(at(x, y) for x, y, *_ in places(0)))
    for tracks, (x, y, scale, _) in zip(both, places(59), strict=True):
        assert tracks[-1].box.overlap(at(x, y, scale)) > 0.75


def test_a_twin_that_was_in_view_is_not_taken_for_a_target_that_has_gone():
    images = [picture((100, 160), (230, 170))] * 40 + [picture((230, 170))] * 50
    (tracks,) = follow([*images, *[picture((110, 150), (230, 170))] * 10], at(100, 160))
    assert {track.state for track in tracks[40:90]} == {State.LOST}
    assert tracks[-1].box.overlap(at(110, 150)) > 0.8


@pytest.mark.parametrize("lower", [0, 12])
def test_a_target_that_passes_behind_its_twin_comes_out_on_the_other_side(lower):
    images = [picture((120 + 3 * t, 160), (360 - 3 * t, 160 + lower)) for t in range(80)]
    (tracks,) = follow(images, at(120, 160))
    assert min(track.box.overlap(at(120 + 3 * t, 160)) for t, track in enumerate(tracks)) > 0.6
    assert min(track.score for track in tracks[36:45]) <= 0.5 < tracks[-1].score


@pytest.mark.parametrize("frames", [20, 70])
def test_a_card_that_slides_over_a_still_target_is_not_learnt(frames):
    def covered(right):
        image = picture((240, 160))
        image[:, :right] = WALL[:, :right]
        return image

    sliding = [covered(round(210 + 90 * t / frames)) for t in range(frames)]
    (tracks,) = follow([covered(0)] * 15 + sliding + [covered(300)] * 60 + [covered(0)] * 15, at(240, 160))
    assert {track.state for track in tracks[-75:-15]} == {State.LOST}
    assert tracks[-1].box.overlap(at(240, 160)) > 0.8


@pytest.mark.parametrize("gains", [(0.3, 0.3, 0.3), (0.5, 1.0, 1.6)])
def test_a_target_is_kept_when_the_light_changes_for_good(gains):
    images = [cv2.multiply(picture((150 + t, 160)), gains if t >= 20 else (1.0,) * 3) for t in range(60)]
    (tracks,) = follow(images, at(150, 160))
    assert min(track.box.overlap(at(150 + t, 160)) for t, track in enumerate(tracks[25:], 25)) > 0.7


def test_a_target_is_found_again_after_the_picture_has_frozen():
    places = [(60 + 4 * (t if t < 20 or t >= 45 else 20), 160) for t in range(80)]
    (tracks,) = follow([picture(place) for place in places], at(60, 160))
    assert tracks[-1].box.overlap(at(*places[-1])) > 0.8


def test_the_box_follows_the_outline_of_an_animal_that_turns():
    def animal(t):
        angles = 0.03 * t - np.linspace(0, 0.9, 20) * min(t / 20, 1)  # its body lies along its path
        body = np.zeros(GROUND.shape[:2], np.uint8)
        for n, angle in enumerate(angles):
            centre = np.array((240, 160)) + 70 * np.array((np.sin(angle), -np.cos(angle)))
            cv2.circle(
                body, np.rint(centre - (max(1 - t / 20, 0) * 3.3 * n, 0)).astype(int).tolist(), 7, 1, -1
            )
        return np.where(body[..., None], np.uint8(40), GROUND // 4 + np.uint8(130)), Box(
            *cv2.boundingRect(body)
        )

    images, boxes = zip(*map(animal, range(130)), strict=True)
    (tracks,) = follow(images, boxes[0])
    assert max(box.h / box.w for box in boxes) > 2 > 0.3 > boxes[0].h / boxes[0].w
    assert (
        np.mean(
            [track.box.overlap(box) if track.box else 0 for track, box in zip(tracks, boxes, strict=True)]
        )
        > 0.7
    )


def test_a_face_does_not_grow_into_a_body_of_its_own_colours():
    def person(t):
        image, (x, y) = GROUND.copy(), (100 + 2 * t, 80)
        image[y + 48 : y + 200, x - 12 : x + 60] = texture(9, (72, 152)) // 2 + np.uint8([0, 10, 125])
        image[y : y + 48, x : x + 48] = THING
        return image

    (tracks,) = follow(map(person, range(100)), at(124, 104))
    assert min(track.box.overlap(at(124 + 2 * t, 104)) for t, track in enumerate(tracks)) > 0.75


def test_interlaced_video_is_tracked_as_well_as_progressive():
    def overlap(interlaced):
        images = [picture((60 + 8 * t, 160 + t)) for t in range(45)]
        for t, image in enumerate(images if interlaced else ()):
            image[1::2] = picture((64 + 8 * t, 160 + t))[1::2]  # the other field is half a frame later
        (tracks,) = follow(images, at(60 + 2 * interlaced, 160))
        return np.mean(
            [it.box.overlap(at(60 + 2 * interlaced + 8 * t, 160 + t)) for t, it in enumerate(tracks)]
        )

    assert overlap(interlaced=True) > overlap(interlaced=False) - 0.05


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 3])
def test_a_still_target_stays_still(noise):
    random, still = np.random.default_rng(0), picture((240, 160))[80:240, 160:320]
    images = [np.clip(random.normal(still, noise), 0, 255).astype(np.uint8) for _ in range(200)]
    tracker, first = Tracker(), at(80, 80)
    tracker.init(images[0], first)
    for index in random.integers(len(images), size=50_000 if noise else 10_000):
        tracker.update(images[index])
    box = tracker.result.box
    assert (box.x, box.y, box.x + box.w, box.y + box.h) == pytest.approx((56, 56, 104, 104), abs=1)
