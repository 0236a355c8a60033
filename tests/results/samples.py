from io import BytesIO

import pytest
from PIL import Image

RED, BLUE = (200, 30, 30), (30, 30, 200)


def encoded(picture, file_format, **options):
    file = BytesIO()
    picture.save(file, file_format, **options)
    return file.getvalue()


def plain(file_format, size=(60, 40), colour=RED, **options):
    return encoded(Image.new("RGB", size, colour), file_format, **options)


def opened(data):
    return Image.open(BytesIO(data))


def about(colour):
    """Allows for JPEG's loss."""
    return pytest.approx(colour, abs=12)
