"""Decide whether one clip is a copy of another, from their pixels and those of their neighbours.

Distinct clips from a fixed camera can be nearer to each other than a clip is to its own compressed
copy, so no threshold on the distance tells the two apart. Instead, a copy must move as its original
does, and must not differ from it in the ways that the neighbouring clips do.

Each threshold lies between the values measured on copies and on distinct clips, and errs towards
missing a copy. benchmarks/copies.py counts both kinds of error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from clipmill.tasks.audit.sketch import (
    Residual,
    Sketch,
    Variation,
    cosine,
    motion_variation,
    pose_variation,
    residual,
    similar_colours,
    whitened_motion_cosine,
)

SAME_SCENE, SAME_PICTURE = 0.8, 0.99  # These are cosines between two clips' edges.
MIN_SCENE_CLIPS = 3  # It takes this many neighbours to show how the clips of a scene vary.
NEGLIGIBLE, FAINT, VISIBLE = 3, 12, 24  # These are pixel differences, on a scale of 0 to 255.
# A difference's peak-to-RMS ratio is low for noise, which is spread out, and high for an object.
NOISE_RATIO, MAYBE_NOISE_RATIO, OBJECT_RATIO = 6.5, 8, 10


def is_copy(one: Sketch, other: Sketch, neighbours: Callable[[Sketch], Sequence[Sketch]]) -> bool:
    """`neighbours` returns the clips nearest to a clip, apart from any copies of it."""
    picture, motion = cosine(one.edges, other.edges), cosine(one.motion, other.motion)
    less_motion, more_motion = sorted((one.peak_motion, other.peak_motion))
    motionless = less_motion <= NEGLIGIBLE and more_motion <= FAINT
    softer, sharper = sorted((one.sharpness, other.sharpness))
    blurred = softer <= 0.975 * sharper
    min_picture = 0.95 if motion >= 0.85 else 0.975 if blurred else SAME_PICTURE
    if picture < min_picture or (motion < 0.45 and not motionless):
        return False
    difference = residual(one, other)
    peak = difference.peak if motion >= 0.75 else difference.max_peak
    if peak > max(VISIBLE, OBJECT_RATIO * difference.rms) or not similar_colours(one, other):
        return False

    # It is not known which clip is the original, so take the one that gives less variation.
    orders = [(one, other, neighbours(one)), (other, one, neighbours(other))]
    poses = [pose_variation(*order) for order in orders]
    pose = min(poses)
    original, copy, nearby = orders[poses.index(pose)]
    scene = [near for near in nearby if cosine(near.edges, original.edges) > SAME_SCENE]
    pair = _Pair(original, copy, scene, picture, motion, difference, pose)
    if motionless:
        min_picture = SAME_PICTURE if blurred else 0.997
        return pair.is_noise and pose.size <= 0.1 and picture >= min_picture
    if difference.peak > max(FAINT, OBJECT_RATIO * difference.rms):
        # A small spot that differs may be another object, so more evidence is needed.
        exact = motion >= 0.98 and pose.size <= 0.05 and whitened_motion_cosine(one, other) >= 0.92
        return exact or (motion >= 0.9 and pair.same_unique_motion())
    if pair.same_small_movements():
        return True
    if len(scene) < MIN_SCENE_CLIPS:
        return pair.same_but_for_noise()
    # Compression that blurs a clip also loses most of its motion, which leaves only the pose.
    degraded = blurred and len(scene) > MIN_SCENE_CLIPS and pose.size <= 0.42 and pose.share <= 0.36
    return degraded or pair.same_unique_motion() or pair.same_take()


def may_be_copy(one: Sketch, other: Sketch) -> bool:
    """Say whether `other` is too similar to `one` to serve as an example of a distinct clip."""
    if cosine(one.edges, other.edges) < SAME_PICTURE:
        return False
    if one.peak_motion > NEGLIGIBLE and cosine(one.motion, other.motion) < 0.75:
        return False
    difference = residual(one, other)
    return difference.peak <= max(NEGLIGIBLE, MAYBE_NOISE_RATIO * difference.rms)


@dataclass(frozen=True)
class _Pair:
    """Two clips that look alike. Each `same_` method is one way to show that they are copies."""

    original: Sketch
    copy: Sketch
    scene: list[Sketch]  # The original's neighbours that show the same scene.
    picture: float  # The cosine of the two clips' edges.
    motion: float  # The cosine of their motion.
    difference: Residual
    pose: Variation

    @property
    def is_noise(self) -> bool:
        return self.difference.peak <= max(NEGLIGIBLE, NOISE_RATIO * self.difference.rms)

    @property
    def moves_alike(self) -> bool:
        """The threshold is higher with few frames, where motion agrees more easily by chance."""
        return self.motion >= (0.72 if len(self.original.motion) >= 8 else 0.78)

    def same_small_movements(self) -> bool:
        """They share even small movements, and not just because all the neighbours do."""
        close = self.motion >= 0.85 and (self.pose.size <= 0.35 or self.pose.share <= 0.45)
        return close and whitened_motion_cosine(self.original, self.copy) >= 0.45

    def same_unique_motion(self) -> bool:
        """They share a movement that no other clip of the scene has, as in surveillance video."""
        others = [cosine(near.motion, self.original.motion) for near in self.scene]
        unique = len(others) >= MIN_SCENE_CLIPS and max(others) < 0.3
        faint = self.picture >= 0.997 and self.difference.peak <= FAINT
        return unique and (self.motion >= 0.75 or faint)

    def same_take(self) -> bool:
        """They hardly differ in the ways that other takes of the scene do."""
        size, share = self.pose
        if self.is_noise and self.picture >= 0.997 and size <= 0.15 and share <= 0.3:
            return True
        if self.picture >= 0.996 and self.motion >= 0.7 and size <= 0.2 and share <= 0.33:
            return True
        if self.picture < SAME_PICTURE or not self.moves_alike:
            return False
        if share <= 0.35 and size <= (0.35 if self.motion >= 0.85 else 0.22):
            return True
        # A brightened copy can look like a take under other lighting, but its motion is the same.
        variation = motion_variation(self.original, self.copy, self.scene)
        return self.is_noise and self.motion >= 0.8 and variation.size <= 0.2

    def same_but_for_noise(self) -> bool:
        """With too few clips of the scene to compare, the difference must look like noise."""
        if self.pose.size > 0.22 or self.difference.peak > MAYBE_NOISE_RATIO * self.difference.rms:
            return False
        if self.picture >= 0.992 and self.moves_alike:
            return True
        return self.is_noise and (self.picture >= 0.997 or self.motion >= 0.93)
