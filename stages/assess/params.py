"""The parameters of assessment, by part. Set one as `assess.presence.lose=-2`."""

from dataclasses import dataclass, field

from haartrack.stages.assess import fitted
from haartrack.stages.common.values import NonNegative, Positive, Share


@dataclass(frozen=True)
class CandidateParams:
    distance_cost: Share = 0.37  # the share of its score that a cluster loses far from the expected place
    distance_scale: Positive = 0.9  # the spread of that loss, in target sides
    threat: NonNegative = 0.6  # the share of the target's score from which another cluster is a threat


@dataclass(frozen=True)
class PoseParams:
    """The shares of an alignment's step that are taken. Higher follows sooner, and drifts sooner."""

    move: Share = 0.5
    grow: Share = 0.95  # of the change of size that width and height agree on
    stretch: Share = 0.08  # of the change of aspect
    turn: Share = 0.45
    restoring: Share = 0.03  # each frame, of the way back to upright and to the outline's aspect


@dataclass(frozen=True)
class MaskParams:
    """The figure-ground mask. The first six are weights, in log odds that a pixel is the target's."""

    colour: float = 6.0  # of the histograms' evidence
    motion: float = 3.0  # of the background model's evidence
    smoothness: float = 6.5  # of its neighbours and of the last mask
    bias: float = -0.7
    inside: float = 2.4  # in the middle of the box
    outside: float = 2.0  # against it, for each half a mean side beyond the box
    prior: Positive = 0.36  # odds of the figure, for a colour that is as common in both histograms
    rare: Positive = 2e-5  # a colour with a smaller share of both histograms is taken for ground
    figure_rate: Share = 0.05  # how fast the figure's histogram learns
    ground_rate: Share = 0.025
    background_rate: Share = 0.6
    noise_gain: NonNegative = 2.3  # a pixel has changed beyond this many times the usual difference,
    noise_floor: Positive = 4.5  # plus this many grey levels
    thickness: Positive = 3.0  # pixels of the crop that a limb needs to count fully towards the extent
    reach: NonNegative = 1.0  # how much the crop's margin grows when the mask is fully trusted


@dataclass(frozen=True)
class OutlineParams:
    trust: dict[str, float] = field(default_factory=fitted.TRUST.copy)  # weights of the `TrustCues`
    calibration: float = fitted.CALIBRATION  # how much of the first masks' misfit is taken to last
    intact: Share = 0.5  # with this much trust, a mask of the usual area shows that nothing is occluded
    feedback: Share = 0.2  # each frame, of the way from the template's size to the outline's
    acceptance: Share = 0.01  # how fast a size that was fed back becomes the template's own


@dataclass(frozen=True)
class PresenceParams:
    """Thresholds are in log odds that the candidate is the target."""

    tracking: dict[str, float] = field(default_factory=fitted.TRACKING.copy)  # weights of the `PresenceCues`
    searching: dict[str, float] = field(default_factory=fitted.SEARCHING.copy)  # the same while it is lost
    confidence: dict[str, float] = field(default_factory=fitted.CONFIDENCE.copy)  # of the `ConfidenceCues`
    lose: float = 0.5  # a tracked target is lost below this; lower keeps more, and claims more wrong boxes
    learn: float = 1.0  # the templates learn at half their rate here
    background: float = 0.1  # only evidence above this counts towards finding a lost target
    refind: NonNegative = 2.5  # that evidence, summed over frames, which claims it again
    second_look: NonNegative = 1.5  # a candidate this far below `background` is still looked at again


@dataclass(frozen=True)
class LightParams:
    """A change of light alters the colours of the target and of its surround, and leaves their structure."""

    colour: Share = 0.6  # both must have fallen below this share of their usual likeness
    shape: Share = 0.6  # the target must keep this share of its usual correlation with the template
    structure: Share = 0.45  # the least correlation of gradient directions with the last crop


@dataclass(frozen=True)
class LookAlikeParams:
    start: NonNegative = 0.65  # the share of the target's usual score from which a cluster gets a track
    gate: Positive = 0.6  # how far from its prediction a look-alike may be found, in target sides
    appearance: NonNegative = 25.0  # the weight of the score against that of the motion
    steady: NonNegative = 0.05  # the target's usual prediction error, in sides, under which motion decides
    velocity_rate: Share = 0.12
    coast: NonNegative = 25  # frames for which a target behind a look-alike is reported at its prediction


@dataclass(frozen=True)
class RedetectorParams:
    """All are in units of likeness to the long-term template, from 0 to 1."""

    doubt: Share = 0.6  # while the box stays below this, it may have drifted, and the search runs
    least: Share = 0.64  # a detection counts by how far it is above this,
    of_usual: Share = 0.8  # above this share of what the target reached while it was recognisable,
    margin: Share = 0.13  # and above the box by this much
    near: Share = 0.12  # the first two are this much lower on the box, where a mistake costs little
    proof: NonNegative = 0.25  # summed over detections of one place, this moves the box


@dataclass(frozen=True)
class AssessmentParams:
    threats: bool = True  # follow look-alikes, and reselect features against them
    candidates: CandidateParams = field(default_factory=CandidateParams)
    pose: PoseParams = field(default_factory=PoseParams)
    mask: MaskParams = field(default_factory=MaskParams)
    outline: OutlineParams = field(default_factory=OutlineParams)
    presence: PresenceParams = field(default_factory=PresenceParams)
    light: LightParams = field(default_factory=LightParams)
    look_alikes: LookAlikeParams = field(default_factory=LookAlikeParams)
    redetector: RedetectorParams = field(default_factory=RedetectorParams)
