"""Draws the pictures that the stand-ins' jobs return."""

import io
import random
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from PIL import Image, ImageColor, ImageDraw, ImageFilter

WIDTH, HEIGHT = 768, 512

_OVERSAMPLING = 2  # Pillow's shapes have hard edges, so masks are drawn large and shrunk

Colour = tuple[int, ...]


class _Palette(NamedTuple):
    zenith: Colour
    sky: Colour
    glow: Colour
    horizon: Colour
    far: Colour
    near: Colour


_PALETTES = [
    _Palette(*map(ImageColor.getrgb, colours.split()))
    for colours in (
        "#1d1b4b #7a3b7d #f0736a #ffd08a #a4567f #170f2e",
        "#06283d #1f6f8b #7cc6b8 #fdf0c2 #3f8b96 #04161f",
        "#3a1230 #a52f45 #f2772f #ffd56b #b9493f #1f0a18",
        "#2b2f77 #7b74c9 #eaa6cf #ffe6d5 #8a7cc4 #191840",
        "#050b24 #142d66 #3f6fb5 #b9dcf2 #35599c #030716",
        "#27496d #6f9bb3 #f3c9a0 #fff1c9 #7f93a3 #14262f",
        "#160a33 #53209c #e04aa0 #ffb38a #7c36a0 #0e0622",
        "#12343b #4f8168 #d9c36f #fff0b3 #6d9166 #0a1c19",
        "#42275a #b0587a #ff9e80 #ffe3b0 #c0707c #2a1533",
    )
]


@lru_cache(maxsize=256)
def landscape(seed: int) -> bytes:
    """A JPEG. Neighbouring seeds have different palettes, so a job's images look varied."""
    rng, palette = random.Random(seed), _PALETTES[seed % len(_PALETTES)]
    has_lake = rng.random() < 0.5
    ground = int(HEIGHT * rng.uniform(0.68, 0.76)) if has_lake else HEIGHT
    skyline = ground * (0.7 if has_lake else 0.56)

    picture = Image.new("RGB", (WIDTH, HEIGHT), palette.horizon)
    picture.paste(_gradient(palette[:4], int(skyline * 1.1)))
    _add_stars(picture, rng, skyline)
    _add_sun(picture, rng, palette, skyline)
    _add_ridges(picture, rng, palette, skyline, ground)
    if has_lake:
        _add_lake(picture, rng, palette, ground)

    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90, subsampling=0)
    return file.getvalue()


def _add_stars(picture: Image.Image, rng: random.Random, skyline: float) -> None:
    pen = ImageDraw.Draw(picture, "RGBA")
    for _ in range(140):
        depth = rng.random()
        brightness = int(255 * (1 - depth) * rng.uniform(0.3, 1))
        pen.point((rng.uniform(0, WIDTH), depth * skyline * 0.6), (255, 255, 255, brightness))


def _add_sun(picture: Image.Image, rng: random.Random, palette: _Palette, skyline: float) -> None:
    x, y = int(WIDTH * rng.uniform(0.2, 0.8)), int(skyline * rng.uniform(0.55, 0.78))
    halo = Image.radial_gradient("L").point(lambda far: int(190 * max(1 - far / 180, 0) ** 3))
    picture.paste(palette.horizon, (x - 256, y - 256), halo.resize((512, 512)))
    radius = rng.randint(22, 46)
    disc = Image.new("L", (radius * 8, radius * 8))
    ImageDraw.Draw(disc).ellipse((0, 0, radius * 8 - 1, radius * 8 - 1), 255)
    light = _mix(palette.horizon, (255, 255, 255), 0.7)
    picture.paste(light, (x - radius, y - radius), disc.reduce(4))


def _add_ridges(
    picture: Image.Image, rng: random.Random, palette: _Palette, skyline: float, ground: int
) -> None:
    """From far to near: each is darker and gentler than the last, and fades into mist below."""
    layers, roughness = rng.randint(4, 6), rng.uniform(0.46, 0.58)
    for layer in range(layers):
        nearness = layer / (layers - 1)
        level = skyline + (ground - skyline) * 0.86 * nearness
        swing = (ground - skyline) * 0.12 + 62 * (1 - nearness) ** 1.5
        heights = [level + rise for rise in _ridge_line(rng, swing, roughness)]
        top = max(int(min(heights)) - 70, 0)
        mask = _silhouette(rng, [y - top for y in heights], ground - top, wooded=nearness)
        colour = _mix(_mix(palette.far, palette.glow, 0.3), palette.near, nearness**0.75)
        mist = _mix(colour, palette.glow, 0.6 * (1 - nearness))
        depth = min(int(level - top + swing + 40), ground - top)
        fill = Image.new("RGB", mask.size, mist)
        fill.paste(_gradient([colour, colour, mist], depth))
        picture.paste(fill, (0, top), mask)


def _ridge_line(rng: random.Random, swing: float, roughness: float) -> list[float]:
    """Random heights along a ridge, by midpoint displacement."""
    rises = [rng.uniform(-swing, swing) for _ in range(5)]
    for _ in range(6):
        swing *= roughness
        middles = [(a + b) / 2 + rng.uniform(-swing, swing) for a, b in pairwise(rises)]
        rises = [*(rise for pair in zip(rises, middles, strict=False) for rise in pair), rises[-1]]
    return rises


def _silhouette(
    rng: random.Random, heights: Sequence[float], height: int, *, wooded: float
) -> Image.Image:
    mask = Image.new("L", (WIDTH * _OVERSAMPLING, height * _OVERSAMPLING))
    pen = ImageDraw.Draw(mask)
    step = mask.width / (len(heights) - 1)
    crest = [(index * step, y * _OVERSAMPLING) for index, y in enumerate(heights)]
    pen.polygon([*crest, mask.size, (0, mask.height)], 255)
    for _ in range(4 if wooded > 0.7 else 0):
        grove = rng.randrange(len(crest))
        for x, y in crest[max(grove - 16, 0) : grove + 16 : 3]:
            _draw_pine(pen, x + rng.uniform(-6, 6), y + 6, rng.uniform(35, 110) * wooded**3)
    return mask.reduce(_OVERSAMPLING)


def _draw_pine(pen: ImageDraw.ImageDraw, x: float, foot: float, height: float) -> None:
    for tier in range(1, 7):
        base, reach = foot - height * (6 - tier) / 7, height * 0.035 * (tier + 0.6)
        pen.polygon([(x, base - height / 3.5), (x - reach, base), (x + reach, base)], 255)


def _add_lake(picture: Image.Image, rng: random.Random, palette: _Palette, shore: int) -> None:
    depth = HEIGHT - shore
    above = picture.crop((0, shore - depth * 2, WIDTH, shore)).reduce((1, 2))
    mirror = above.transpose(Image.Transpose.FLIP_TOP_BOTTOM).filter(ImageFilter.BoxBlur((3, 0)))
    for row in range(depth):
        ripple = round(rng.gauss(0, 1 + 5 * row / depth))
        strip = mirror.crop((0, row, WIDTH, row + 1))
        picture.paste(strip, (0, shore + row))
        picture.paste(strip, (ripple, shore + row))
    water = picture.crop((0, shore, WIDTH, HEIGHT))
    tinted = Image.blend(water, _gradient([palette.glow, palette.sky, palette.zenith], depth), 0.25)
    picture.paste(tinted, (0, shore))


def _gradient(stops: Sequence[Colour], height: int) -> Image.Image:
    ramp = [_mix(a, b, step / 16) for a, b in pairwise(stops) for step in range(16)] + [stops[-1]]
    column = Image.frombytes("RGB", (1, len(ramp)), b"".join(map(bytes, ramp)))
    smooth = column.resize((1, height), Image.Resampling.BILINEAR)
    return smooth.resize((WIDTH, height), Image.Resampling.NEAREST)


def _mix(first: Colour, second: Colour, share: float) -> Colour:
    return tuple(round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
