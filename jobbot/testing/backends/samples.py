"""Result files of a realistic size, which can be told apart after they have reached Slack."""

import io
import itertools
import zlib
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from random import Random

from PIL import Image, ImageChops, ImageFilter

Tint = tuple[int, ...]

_STEP = 16  # wider than JPEG's error
_LEVELS = range(64, 256, _STEP)  # lighter than a sheet's background and badges
TINTS = list(itertools.product(_LEVELS, repeat=3))

_GRAIN = 8
_SMALLEST_TILE = 0.005  # as a share of its sheet
_MP4_HEADER = b"\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00mp42isom"
_VIDEO_CHUNK = 2**18


def tint(number: int) -> Tint:
    """The colour of the photo with that number. It repeats after `len(TINTS)` numbers."""
    return TINTS[number % len(TINTS)]


def photo(number: int, side: int = 1024) -> bytes:
    """A square PNG of one colour, with grain that makes it about 1.4 MB at the usual side."""
    size = side, side
    noise = Random(number).randbytes(3 * side * side).translate(bytes(range(_GRAIN)) * 32)
    flat, grain = Image.new("RGB", size, tint(number)), Image.frombytes("RGB", size, noise)
    file = io.BytesIO()
    picture = ImageChops.add(flat, grain, offset=-_GRAIN // 2)
    picture.save(file, "PNG", compress_type=zlib.Z_HUFFMAN_ONLY)
    return file.getvalue()


def tints_in(picture: bytes) -> Counter[Tint]:
    """Which photos a picture shows and how often, be it one photo or a sheet of equal tiles."""
    small = Image.open(io.BytesIO(picture)).convert("RGB").resize((192, 192), Image.Resampling.BOX)
    levels = small.point(lambda level: round(level / _STEP) * _STEP)
    # The edges of tiles blend into other colours, so only a pixel like those around it counts.
    low, high = (
        zip(*(band.tobytes() for band in levels.filter(each).split()), strict=True)
        for each in (ImageFilter.MinFilter(3), ImageFilter.MaxFilter(3))
    )
    areas = Counter(each for each, same in zip(low, high, strict=True) if each == same)
    least = _SMALLEST_TILE * small.width * small.height
    tiles = {
        each: area for each, area in areas.items() if area >= least and set(each) <= set(_LEVELS)
    }
    return Counter({each: round(area / min(tiles.values())) for each, area in tiles.items()})


def video(number: int, size: int) -> Iterator[bytes]:
    """The chunks of a file that starts as an MP4 does. No two of them are alike."""
    filler = Random(number).randbytes(_VIDEO_CHUNK)
    for start in range(0, size, _VIDEO_CHUNK):
        mark = start.to_bytes(8) if start else _MP4_HEADER
        yield (mark + filler[len(mark) :])[: size - start]


def video_digest(number: int, size: int) -> str:
    digest = sha256()
    for chunk in video(number, size):
        digest.update(chunk)
    return digest.hexdigest()
