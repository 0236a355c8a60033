import random
import struct
import zlib

import pytest
from PIL import ExifTags, Image, ImageOps

from jobbot.core.errors import GiveUp
from jobbot.results.pictures import THUMBNAIL_SIDE, for_slack, thumbnail
from tests.results.samples import BLUE, RED, about, encoded, opened, plain

READERS = [for_slack, thumbnail]


@pytest.mark.parametrize(("kind", "extension"), [("PNG", "png"), ("JPEG", "jpg"), ("GIF", "gif")])
def test_what_slack_shows_is_unchanged(kind, extension):
    data = plain(kind)
    assert for_slack(data) == (data, extension)


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "BMP", "TIFF"])
def test_other_formats_are_converted(kind):
    data, extension = for_slack(plain(kind))
    picture = opened(data)
    assert (extension, picture.format, picture.size) == ("jpg", "JPEG", (60, 40))
    assert picture.getpixel((30, 20)) == about(RED)


def test_conversion_keeps_transparency():
    data, extension = for_slack(encoded(Image.new("RGBA", (8, 8), (*RED, 100)), "WEBP"))
    assert (extension, opened(data).getpixel((0, 0))[3]) == ("png", 100)


def test_conversion_keeps_an_animation_moving():
    frames = [Image.new("RGB", (20, 20), BLUE)]
    data, extension = for_slack(
        plain("WEBP", (20, 20), save_all=True, append_images=frames, duration=120)
    )
    picture = opened(data)
    assert (extension, picture.n_frames, picture.info["duration"]) == ("gif", 2, 120)
    picture.seek(1)
    assert picture.convert("RGB").getpixel((5, 5)) == about(BLUE)


@pytest.mark.parametrize(
    ("size", "expected"),
    [((2048, 1024), (THUMBNAIL_SIDE, 256)), ((60, 40), (60, 40)), ((1, 5000), (1, THUMBNAIL_SIDE))],
)
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_thumbnail_keeps_its_shape(kind, size, expected):
    small = opened(thumbnail(plain(kind, size)))
    assert (small.format, small.size) == ("JPEG", expected)


@pytest.mark.parametrize(
    ("picture", "kind", "options", "colour"),
    [
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", {}, (255, 255, 255)),
        (Image.new("LA", (9, 9), (0, 128)), "PNG", {}, (127, 127, 127)),
        (Image.new("P", (9, 9), 0), "GIF", {"transparency": 0}, (255, 255, 255)),
        (Image.new("I;16", (9, 9), 16_384), "PNG", {}, (64, 64, 64)),
        (Image.new("I;16B", (9, 9), 16_384), "TIFF", {}, (64, 64, 64)),
        (Image.new("F", (9, 9), 0.5), "TIFF", {}, (127, 127, 127)),
        (Image.new("CMYK", (9, 9), (0, 255, 255, 0)), "JPEG", {}, (255, 0, 0)),
        (Image.new("1", (9, 9), 1), "BMP", {}, (255, 255, 255)),
    ],
)
def test_a_thumbnail_looks_like_its_picture(picture, kind, options, colour):
    assert opened(thumbnail(encoded(picture, kind, **options))).getpixel((4, 4)) == about(colour)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "TIFF", "PNG"])
def test_a_picture_taken_sideways_is_turned_upright(kind):
    picture = Image.new("RGB", (60, 40), RED)
    picture.paste(BLUE, (0, 0, 30, 40))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = encoded(picture, kind, exif=exif)
    small = opened(thumbnail(data))
    assert small.size == ImageOps.exif_transpose(opened(for_slack(data)[0])).size == (40, 60)
    assert small.getpixel((20, 5)) == about(BLUE)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_unreadable_exif_does_not_cost_the_picture(kind):
    data = plain(kind, exif=b"Exif\0\0not a directory")
    assert opened(thumbnail(data)).size == opened(for_slack(data)[0]).size == (60, 40)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("data", [b"", b"<html>expired</html>", plain("EPS"), plain("PCX")])
def test_other_files_are_refused(read, data):
    with pytest.raises(GiveUp, match="not a picture"):
        read(data)


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP"])
def test_a_cut_off_picture_is_refused(read, kind):
    data = encoded(Image.frombytes("L", (200, 200), random.Random(1).randbytes(40_000)), kind)
    with pytest.raises(GiveUp, match="damaged or incomplete"):
        read(data[: len(data) // 2])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("side", [8001, 10_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(read, side):
    small = plain("PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    claimed = small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    with pytest.raises(GiveUp, match="more than 64 million pixels"):
        read(claimed)
