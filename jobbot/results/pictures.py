"""Opens untrusted pictures safely, and converts them to formats that Slack can show."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import cast

from PIL import Image, ImageOps, UnidentifiedImageError

from jobbot.core.errors import GiveUp

MOST_PIXELS = 64_000_000
THUMBNAIL_SIDE = 512
SHOWN_SUFFIXES = (".png", ".jpg", ".gif")

# Pillow knows many more, some of which run other programs: EPS starts Ghostscript.
_SAFE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_SHOWN_BY_SLACK = {"PNG": "png", "JPEG": "jpg", "MPO": "jpg", "GIF": "gif"}
_MOST_ANIMATED_PIXELS = 24_000_000  # over all frames; a longer animation is shown as a still
_MOST_FRAMES = 500
_LONGEST_JPEG_SIDE = 65_500
_BAD_EXIF = (SyntaxError, ValueError, TypeError, struct.error)
_TOO_LARGE = f"The picture has more than {MOST_PIXELS // 1_000_000} million pixels."

# Our own limit is lower than the one that Pillow warns of.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def memory_to_decode(data: bytes) -> int:
    """About how many bytes `for_slack` or `thumbnail` needs: the pixels, and one copy of them."""
    with _opened(data) as picture:
        is_converted = picture.format not in _SHOWN_BY_SLACK
        frames = getattr(picture, "n_frames", 1) if is_converted else 1
        pixels = picture.width * picture.height
        # Pillow keeps four bytes for a pixel, and one in each frame of a GIF that it writes.
        return 8 * pixels + min(frames * pixels, _MOST_ANIMATED_PIXELS)


def for_slack(data: bytes) -> tuple[bytes, str]:
    """The picture as PNG, JPEG or GIF, and its extension. Unchanged if it already is one."""
    with _opened(data) as picture:
        if extension := _SHOWN_BY_SLACK.get(picture.format or ""):
            picture.draft(None, (1, 1))
            picture.load()  # a cut-off file has a valid header, and Slack would show it broken
            return data, extension
        if _is_short_animation(picture):
            return _encoded(picture, "GIF", save_all=True, disposal=2), "gif"
        _turn_upright(picture)
        profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA") else None
        still = _in_colour(picture)
        if still.mode == "RGBA" or max(still.size) > _LONGEST_JPEG_SIDE:
            return _encoded(still, "PNG", compress_level=3, icc_profile=profile), "png"
        return _encoded(still, "JPEG", quality=92, subsampling=0, icc_profile=profile), "jpg"


def thumbnail(data: bytes, side: int = THUMBNAIL_SIDE) -> bytes:
    """An upright JPEG no larger than `side`, with white behind any transparency."""
    with _opened(data) as picture:
        picture.draft(None, (side, side))
        _turn_upright(picture)
        small = _in_colour(picture)
        small.thumbnail((side, side), reducing_gap=2)
        backed = Image.new("RGB", small.size, "white")
        backed.paste(small, mask=small if small.mode == "RGBA" else None)
        return _encoded(backed, "JPEG", quality=85)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    Image.init()
    formats = [name for name in _SAFE_FORMATS if name in Image.OPEN]  # not every build has AVIF
    try:
        with Image.open(BytesIO(data), formats=formats) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise GiveUp(_TOO_LARGE)
            yield picture
    except GiveUp:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise GiveUp(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise GiveUp("The file is not a picture in a format that jobbot reads.") from None
    except Exception as error:  # damaged files make Pillow's decoders raise nearly anything
        raise GiveUp("The picture is damaged or incomplete.") from error


def _turn_upright(picture: Image.Image) -> None:
    picture.load()  # first, so that only errors in the EXIF are ignored
    with suppress(*_BAD_EXIF):
        ImageOps.exif_transpose(picture, in_place=True)


def _is_short_animation(picture: Image.Image) -> bool:
    frames: int = getattr(picture, "n_frames", 1)
    return (
        picture.format != "TIFF"  # whose frames are pages
        and 1 < frames <= _MOST_FRAMES
        and frames * picture.width * picture.height <= _MOST_ANIMATED_PIXELS
    )


def _in_colour(picture: Image.Image) -> Image.Image:
    """Eight-bit RGB, or RGBA if it has transparency."""
    if picture.mode.startswith(("I", "F")):
        picture = _eight_bit_grey(picture)
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    return picture if picture.mode == mode else picture.convert(mode)


def _eight_bit_grey(picture: Image.Image) -> Image.Image:
    """Scale deep grey to 8 bits. Pillow clips at 255, which turns a depth map white."""
    values = picture.convert("F" if picture.mode == "F" else "I")
    _, brightest = cast(tuple[float, float], values.getextrema())
    white = 65_535 if picture.mode.startswith("I;16") else max(brightest, 1)
    return values.point(lambda value: value * (255 / white)).convert("L")


def _encoded(picture: Image.Image, file_format: str, **options: object) -> bytes:
    file = BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()
