"""Lays a batch's pictures out on one numbered contact sheet."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil, log
from statistics import median
from typing import TypeVar

from PIL import Image, ImageDraw, ImageFont

from jobbot.results.pictures import THUMBNAIL_SIDE

SHEET_SIZE = 25

_LONGEST_SIDE = 2000
_GAP = 12
_CORNER = 10
_BEST_SHAPE = 4 / 3  # Slack crops or shrinks a preview that is much taller or wider
_MOST_STRETCH = 2  # of a cell, either way
_BACKGROUND, _CELL, _BADGE = "#17191c", "#26292e", "#111316"
_SMOOTHING = 3  # Pillow draws jagged curves, so they are drawn larger and scaled down

T = TypeVar("T")
Size = tuple[int, int]


def contact_sheet(tiles: Sequence[tuple[str, bytes]]) -> bytes:
    """A JPEG of 1 to SHEET_SIZE tiles, each a caption and what `thumbnail` returned."""
    if not 1 <= len(tiles) <= SHEET_SIZE:
        raise ValueError(f"a sheet holds 1 to {SHEET_SIZE} tiles, not {len(tiles)}")
    pictures = [Image.open(BytesIO(data), formats=["JPEG"]) for _, data in tiles]
    shape = median(picture.width / picture.height for picture in pictures)
    shape = min(max(shape, 1 / _MOST_STRETCH), _MOST_STRETCH)
    columns, rows = _grid(len(tiles), shape)
    cell = width, height = _cell(columns, rows, shape)
    size = (columns * (width + _GAP) + _GAP, rows * (height + _GAP) + _GAP)

    sheet = Image.new("RGB", size, _BACKGROUND)
    corners = _rounded(cell, _CORNER)
    # Sized to the sheet, so that numbers can be read in Slack's small preview.
    font = ImageFont.load_default(max(28, max(size) // 44))
    for index, ((caption, _), picture) in enumerate(zip(tiles, pictures, strict=True)):
        tile = _centred(picture, cell)
        _add_badge(tile, caption, font)
        row, column = divmod(index, columns)
        sheet.paste(tile, (_GAP + column * (width + _GAP), _GAP + row * (height + _GAP)), corners)

    file = BytesIO()
    sheet.save(file, "JPEG", quality=88)
    return file.getvalue()


def _grid(tiles: int, shape: float) -> Size:
    """The columns and rows that come nearest a good shape with the fewest empty cells."""

    def badness(grid: Size) -> float:
        columns, rows = grid
        return abs(log(columns * shape / rows / _BEST_SHAPE)) + 3 * (1 - tiles / (columns * rows))

    # Widest first, so that a tie goes to the wider grid.
    return min(((columns, ceil(tiles / columns)) for columns in range(tiles, 0, -1)), key=badness)


def _cell(columns: int, rows: int, shape: float) -> Size:
    room = _LONGEST_SIDE - _GAP
    widest = min(THUMBNAIL_SIDE, room // columns - _GAP)
    tallest = min(THUMBNAIL_SIDE, room // rows - _GAP)
    width = min(widest, tallest * shape)
    return round(width), round(width / shape)


def _centred(picture: Image.Image, cell: Size) -> Image.Image:
    """Fit the whole picture in a cell. A crop could hide the flaw that someone is looking for."""
    scale = min(cell[0] / picture.width, cell[1] / picture.height)
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    if cell[0] - size[0] <= 2 and cell[1] - size[1] <= 2:
        size = cell  # rounding would otherwise leave a thin line of background
    tile = Image.new("RGB", cell, _CELL)
    corner = ((cell[0] - size[0]) // 2, (cell[1] - size[1]) // 2)
    tile.paste(picture.resize(size, Image.Resampling.LANCZOS), corner)
    return tile


def _add_badge(
    tile: Image.Image, caption: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont
) -> None:
    _, top, _, bottom = font.getbbox("0")
    height = round((bottom - top) * 1.9)
    width = max(height, round(font.getlength(caption) + height * 0.55))
    tile.paste(_BADGE, (_CORNER, _CORNER), _rounded((width, height), height // 4, opacity=220))
    origin = (
        _CORNER + (width - font.getlength(caption)) / 2,
        _CORNER + (height - top - bottom) / 2,
    )
    ImageDraw.Draw(tile).text(origin, caption, "white", font, stroke_width=0.6)


def _rounded(size: Size, radius: int, opacity: int = 255) -> Image.Image:
    mask = Image.new("L", (size[0] * _SMOOTHING, size[1] * _SMOOTHING))
    box = (0, 0, mask.width - 1, mask.height - 1)
    ImageDraw.Draw(mask).rounded_rectangle(box, radius * _SMOOTHING, fill=opacity)
    return mask.reduce(_SMOOTHING)


def split(tiles: Sequence[T]) -> list[Sequence[T]]:
    """Divide tiles evenly among as few sheets as possible."""
    sheets = ceil(len(tiles) / SHEET_SIZE)
    return [tiles[len(tiles) * n // sheets : len(tiles) * (n + 1) // sheets] for n in range(sheets)]
