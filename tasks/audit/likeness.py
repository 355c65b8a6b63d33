"""Whether one clip is a copy of another, judged from their pixels and their neighbours'.

Distinct clips from a fixed camera can be nearer to each other than a clip is to its own compressed
copy, so no limit on the distance tells the two apart. A copy is known instead by moving as its
original does, and by not differing from it in the ways that the neighbouring clips do.

The limits lie between what copies and distinct clips measure, and err towards missing a copy.
benchmarks/copies.py counts both kinds of error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clipmill.tasks.audit.sketch import (
    Residual,
    Sketch,
    cosine,
    fine_motion,
    motion_variation,
    pose_variation,
    residual,
    similar_colours,
)

SAME_SCENE, SAME_PICTURE = 0.8, 0.99  # correlations of detail
CROWD = 3  # so many neighbours of the same scene show what is usual for it
AT_REST, FAINT, PLAIN = 3, 12, 24  # differences, in levels of 255
EVEN, LOCAL = 6.5, 10  # the peak of a difference over its RMS: noise is even, an object is local


def is_copy(one: Sketch, other: Sketch, neighbours: Callable[[Sketch], Sequence[Sketch]]) -> bool:
    """`neighbours` gives the clips nearest to either one, apart from any copies of it."""
    picture, motion = cosine(one.detail, other.detail), cosine(one.motion, other.motion)
    calmer, livelier = sorted((one.movement, other.movement))
    motionless = calmer <= AT_REST and livelier <= FAINT
    softer, sharper = sorted((one.sharpness, other.sharpness))
    blurred = softer <= 0.975 * sharper
    least = 0.95 if motion >= 0.85 else 0.975 if blurred else SAME_PICTURE
    if picture < least or (motion < 0.45 and not motionless):
        return False
    left = residual(one, other)
    peak = left.peak if motion >= 0.75 else left.worst
    if peak > max(PLAIN, LOCAL * left.rms) or not similar_colours(one, other):
        return False

    # The less degraded clip is the better point from which to measure, so both are tried.
    sides = [(one, other, neighbours(one)), (other, one, neighbours(other))]
    (size, share), (original, copy, around) = min(
        ((pose_variation(*side), side) for side in sides), key=lambda found: found[0]
    )
    crowd = [near for near in around if cosine(near.detail, original.detail) > SAME_SCENE]
    pair = _Pair(original, copy, crowd, picture, motion, left, size, share)
    if motionless:
        return pair.even and size <= 0.1 and picture >= (SAME_PICTURE if blurred else 0.997)
    if left.peak > max(FAINT, LOCAL * left.rms):
        # A small spot that differs may be another object, so it takes more to overlook it.
        exact = motion >= 0.98 and size <= 0.05 and fine_motion(one, other) >= 0.92
        return exact or (motion >= 0.9 and pair.same_unique_motion())
    if pair.same_fine_motion():
        return True
    if len(crowd) < CROWD:
        return pair.same_but_for_noise()
    # Compression that blurs a clip also loses most of its motion, which leaves only the pose.
    degraded = blurred and len(crowd) > CROWD and size <= 0.42 and share <= 0.36
    return degraded or pair.same_unique_motion() or pair.same_take()


def may_be_copy(one: Sketch, other: Sketch) -> bool:
    """Whether `other` is too like `one` to show how the distinct clips around it differ."""
    if cosine(one.detail, other.detail) < SAME_PICTURE:
        return False
    if one.movement > AT_REST and cosine(one.motion, other.motion) < 0.75:
        return False
    left = residual(one, other)
    return left.peak <= AT_REST or left.peak <= 8 * left.rms


@dataclass(frozen=True)
class _Pair:
    """Two clips that look alike. Each method is one way of showing that they are the same."""

    original: Sketch
    copy: Sketch
    crowd: list[Sketch]  # the original's neighbours that show the same scene
    picture: float  # the correlation of their detail
    motion: float  # and of their motion
    left: Residual
    size: float  # of their variation in pose
    share: float

    @property
    def even(self) -> bool:
        return self.left.peak <= max(AT_REST, EVEN * self.left.rms)

    @property
    def moves_alike(self) -> bool:
        """The fewer the frames, the better two movements can agree by chance."""
        return self.motion >= (0.72 if len(self.original.motion) >= 8 else 0.78)

    def same_fine_motion(self) -> bool:
        """They share even small movements, and not just because all the neighbours do."""
        unusual = self.size <= 0.35 or self.share <= 0.45
        return self.motion >= 0.85 and unusual and fine_motion(self.original, self.copy) >= 0.45

    def same_unique_motion(self) -> bool:
        """They share a movement that no other clip of the scene has, as under surveillance."""
        rivals = [cosine(near.motion, self.original.motion) for near in self.crowd]
        faint = self.picture >= 0.997 and self.left.peak <= FAINT
        return len(rivals) >= CROWD and max(rivals) < 0.3 and (self.motion >= 0.75 or faint)

    def same_take(self) -> bool:
        """They hardly differ in the ways that other takes of the scene do."""
        if self.even and self.picture >= 0.997 and self.size <= 0.15 and self.share <= 0.3:
            return True
        if self.picture >= 0.996 and self.motion >= 0.7 and self.size <= 0.2 and self.share <= 0.33:
            return True
        if self.picture < SAME_PICTURE or not self.moves_alike:
            return False
        if self.share <= 0.35 and self.size <= (0.35 if self.motion >= 0.85 else 0.22):
            return True
        # A change of brightness can pass for other lighting, but it leaves the motion alone.
        moved = motion_variation(self.original, self.copy, self.crowd)
        return self.even and self.motion >= 0.8 and moved.size <= 0.2

    def same_but_for_noise(self) -> bool:
        """With too few clips of the scene to compare, the difference must look like noise."""
        if self.size > 0.22 or self.left.peak > 8 * self.left.rms:
            return False
        if self.picture >= 0.992 and self.moves_alike:
            return True
        return self.even and (self.picture >= 0.997 or self.motion >= 0.93)
