"""One drawn clip: a coloured shape that moves over a ground, and what can be said of it."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from PIL import Image, ImageDraw

SIZE, FRAME_RATE, SECONDS = 160, 8, 2
SHAPES = {"circle": 4, "square": 3, "triangle": 3, "star": 2}  # how common each is
COLOURS = {"red": "#e03030", "yellow": "#f5d020", "blue": "#2860f0", "purple": "#a030c0"}
GROUNDS = {"grass": "#3f8f45", "snow": "#eef2f5", "road": "#404448"}
SENTENCES = (
    "a {colour} {shape} moves across the {ground}",
    "a {colour} {shape} is moving over the {ground}",
    "a {colour} {shape} slides across the {ground}",
    "a cartoon of a {colour} {shape} on the {ground}",
    "there is a {colour} {shape} on the {ground}",
    "the {shape} on the {ground} is {colour}",
)


@dataclass(frozen=True)
class Scene:
    shape: str
    colour: str
    ground: str
    radius: float
    heading: float  # in radians

    @classmethod
    def choose(cls, chance: random.Random) -> Scene:
        (shape,) = chance.choices(list(SHAPES), list(SHAPES.values()))
        colour, ground = chance.choice(list(COLOURS)), chance.choice(list(GROUNDS))
        return cls(shape, colour, ground, chance.uniform(28, 46), chance.uniform(0, math.tau))

    def captions(self, chance: random.Random) -> list[str]:
        return [sentence.format(**vars(self)) for sentence in chance.sample(SENTENCES, 4)]

    def pictures(self) -> Iterator[Image.Image]:
        count = FRAME_RATE * SECONDS
        for number in range(count):
            travelled = (number / count - 0.5) * (SIZE - 2 * self.radius)
            x = SIZE / 2 + travelled * math.cos(self.heading)
            y = SIZE / 2 + travelled * math.sin(self.heading)
            picture = Image.new("RGB", (SIZE, SIZE), GROUNDS[self.ground])
            outline = [(x + dx, y + dy) for dx, dy in self._corners(self.heading + number / 20)]
            ImageDraw.Draw(picture).polygon(outline, COLOURS[self.colour])
            yield picture

    def _corners(self, turn: float) -> Iterator[tuple[float, float]]:
        count = {"circle": 48, "square": 4, "triangle": 3, "star": 10}[self.shape]
        for corner in range(count):
            reach = self.radius * (0.45 if self.shape == "star" and corner % 2 else 1)
            angle = turn + math.tau * corner / count
            yield reach * math.cos(angle), reach * math.sin(angle)
