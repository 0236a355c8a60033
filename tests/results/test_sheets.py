import pytest
from PIL import ImageChops

from jobbot.results.pictures import thumbnail
from jobbot.results.sheets import SHEET_SIZE, contact_sheet
from tests.results.samples import BLUE, RED, about, opened, plain


def tile(caption, size=(64, 64), colour=RED):
    return str(caption), thumbnail(plain("PNG", size, colour))


@pytest.mark.parametrize(
    ("count", "columns", "rows"),
    [(1, 1, 1), (2, 2, 1), (4, 2, 2), (6, 3, 2), (9, 3, 3), (11, 4, 3), (20, 5, 4), (25, 5, 5)],
)
def test_tiles_fill_a_grid_in_reading_order(count, columns, rows):
    colours = [(40 + 50 * (n % 5), 40 + 50 * (n // 5), 90) for n in range(count)]
    sheet = opened(contact_sheet([tile(n, colour=colour) for n, colour in enumerate(colours)]))
    assert sheet.format == "JPEG"
    assert max(sheet.size) <= 2000
    for index, colour in enumerate(colours):
        row, column = divmod(index, columns)
        centre = ((column + 0.5) * sheet.width / columns, (row + 0.5) * sheet.height / rows)
        assert sheet.getpixel(centre) == about(colour)


def test_the_caption_is_drawn_in_the_corner():
    first, second = (opened(contact_sheet([tile(caption)])) for caption in ("7", "7.2"))
    _, _, right, bottom = ImageChops.difference(first, second).getbbox()
    assert right < first.width / 3 and bottom < first.height / 4
    assert first.convert("L").getextrema()[1] > 240


def test_an_odd_shape_is_shown_whole():
    sheet = opened(contact_sheet([tile(1), tile(2), tile(3), tile(4, (400, 40), BLUE)]))
    assert sheet.getpixel((sheet.width * 0.75, sheet.height * 0.75)) == about(BLUE)
    assert sheet.getpixel((sheet.width * 0.75, sheet.height * 0.9)) != about(BLUE)


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (1, 3000)])
def test_extreme_shapes_give_a_usable_sheet(size):
    sheet = opened(contact_sheet([tile("500.10", size)] * SHEET_SIZE))
    assert 0.5 < sheet.width / sheet.height < 2.5


@pytest.mark.parametrize("count", [0, SHEET_SIZE + 1])
def test_no_tile_is_silently_left_out(count):
    with pytest.raises(ValueError, match="1 to 25"):
        contact_sheet([tile(1)] * count)
