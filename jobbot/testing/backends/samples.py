"""Result files of a realistic size, which can be told apart after they have reached Slack."""

import io
import itertools
import zlib
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from random import Random

from PIL import Image, ImageChops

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
    small = Image.open(io.BytesIO(picture)).convert("RGB").resize((96, 96), Image.Resampling.BOX)
    levels = small.point(lambda level: round(level / _STEP) * _STEP).tobytes()
    pixels = Counter(zip(levels[::3], levels[1::3], levels[2::3], strict=True))
    areas = {each: area for each, area in pixels.items() if set(each) <= set(_LEVELS)}
    # The edges of tiles blend into other colours, but those cover far less than any tile.
    least = max(max(areas.values(), default=0) / 4, _SMALLEST_TILE * pixels.total())
    tiles = {each: area for each, area in areas.items() if area >= least}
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
