import io

import pytest
from PIL import Image

from jobbot.core.snapshot import Media
from jobbot.core.sniff import UNKNOWN, sniff


@pytest.mark.parametrize("extension", ["png", "jpg", "gif", "webp", "bmp", "tiff"])
def test_pictures(extension):
    file = io.BytesIO()
    Image.new("RGB", (2, 2)).save(file, Image.registered_extensions()[f".{extension}"])
    assert sniff(file.getvalue()) == (Media.IMAGE, extension)


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (b"\0\0\0\x20ftypisom", (Media.VIDEO, "mp4")),
        (b"\0\0\0\x20ftypavif", (Media.IMAGE, "avif")),
        (b"\0\0\0\x20ftypM4A ", (Media.AUDIO, "m4a")),
        (b"RIFF\n\0\0\0WAVE", (Media.AUDIO, "wav")),
        (b"ID3\x04", (Media.AUDIO, "mp3")),
        (b'<?xml version="1.0"?>\n<svg>', (Media.FILE, "svg")),
        (b"BMW makes cars", UNKNOWN),
        (b"", UNKNOWN),
    ],
)
def test_other_files(head, kind):
    assert sniff(head) == kind
