"""Drawn flowers for the tutorial, since the project may publish no one else's photos."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 800, 660  # Drawn at twice the final size, which smooths the edges.


class Kind(NamedTuple):
    petals: int
    breadth: float  # Of a petal, as a share of its length.
    bluntness: float  # 0 is pointed, and 1 is widest at the tip.
    colour: tuple[int, int, int]
    heart: float  # Its radius, as a share of a petal's length.
    heart_colour: tuple[int, int, int]


KINDS = {
    "daisy": Kind(20, 0.11, 0.6, (246, 245, 238), 0.25, (240, 190, 30)),
    "poppy": Kind(5, 0.58, 0.9, (222, 48, 36), 0.2, (40, 32, 44)),
    "flax": Kind(5, 0.36, 0.75, (104, 140, 236), 0.1, (240, 226, 150)),
    "aster": Kind(34, 0.06, 0.4, (170, 110, 220), 0.17, (232, 170, 40)),
    "sunflower": Kind(22, 0.15, 0.3, (250, 196, 24), 0.46, (84, 50, 24)),
    "lily": Kind(6, 0.2, 0.0, (244, 130, 36), 0.08, (130, 50, 20)),
    "clover": Kind(3, 0.55, 1.0, (110, 190, 96), 0.03, (60, 110, 50)),
    "cosmos": Kind(8, 0.3, 1.0, (240, 130, 180), 0.16, (240, 200, 60)),
}


def draw_flower(name, rng):
    kind = KINDS[name]
    image = _meadow(rng)
    pen = ImageDraw.Draw(image)
    centre = complex(WIDTH * rng.uniform(0.4, 0.6), HEIGHT * rng.uniform(0.42, 0.55))
    size, tilt = HEIGHT * rng.uniform(0.3, 0.45), rng.uniform(0.72, 1)
    lean = np.exp(1j * rng.uniform(-0.6, 0.6))

    def place(points):
        """From the flower's own plane of complex numbers to pixels."""
        seen = centre + size * lean * (points.real + 1j * tilt * points.imag)
        return list(zip(seen.real, seen.imag, strict=True))

    foot = (centre.real + rng.uniform(-90, 90), HEIGHT)
    pen.line([(centre.real, centre.imag), foot], fill=(88, 140, 60), width=13)
    colour = kind.colour + rng.normal(0, 7, 3)
    turn, along = rng.uniform(), np.linspace(0, 1, 40)
    edge = kind.breadth * np.sin(np.pi * along ** (1 + kind.bluntness)) ** (1 - kind.bluntness / 2)
    petal = np.concatenate([along + 1j * edge, (along - 1j * edge)[::-1]])
    for number in rng.permutation(kind.petals):
        angle = 2 * np.pi * (turn + (number + rng.normal(0, 0.09)) / kind.petals)
        outline, light = petal * rng.uniform(0.88, 1) * np.exp(1j * angle), rng.uniform(0.92, 1.04)
        pen.polygon(place(outline * 1.015), _shade(colour, 0.68))
        for reach in np.linspace(1, 0.2, 16):  # Darker towards the heart.
            pen.polygon(place(outline * reach), _shade(colour, light * (0.74 + 0.26 * reach)))

    circle = np.exp(2j * np.pi * np.linspace(0, 1, 30))
    pen.polygon(place(kind.heart * circle), _shade(kind.heart_colour, 0.75))
    seeds = np.arange(1200 * kind.heart**2)
    for seed in kind.heart * np.sqrt(seeds / len(seeds)) * np.exp(2.4j * seeds):
        pen.polygon(place(seed + 0.02 * circle), _shade(kind.heart_colour, rng.uniform(0.9, 1.25)))
    return image.reduce(2)


def _meadow(rng):
    green = np.array([58, 96, 48]) + rng.normal(0, 9, 3)
    image = Image.new("RGB", (WIDTH, HEIGHT), _shade(green, 0.8))
    pen = ImageDraw.Draw(image)
    for x, y in rng.uniform(0, [WIDTH, HEIGHT], (120, 2)):
        tip = (x + rng.normal(0, 60), y - rng.uniform(80, 300))
        pen.polygon([(x - 16, y + 90), (x + 16, y + 90), tip], _shade(green, rng.uniform(0.4, 1.7)))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(5, 12)))


def _shade(colour, brightness):
    return tuple(np.clip(np.multiply(colour, brightness), 0, 255).astype(int).tolist())
