"""Tell what a file is from its first bytes, since names and content types often lie."""

import re

from jobbot.core.snapshot import Media

UNKNOWN = (Media.FILE, "bin")

_HEAD_LENGTH = 512

# First match wins, so the general MP4 signature follows the formats that share its container.
_SIGNATURES = [
    (re.compile(pattern, re.DOTALL), media, extension)
    for pattern, media, extension in [
        (rb"\x89PNG\r\n\x1a\n", Media.IMAGE, "png"),
        (rb"\xff\xd8\xff", Media.IMAGE, "jpg"),
        (rb"GIF8[79]a", Media.IMAGE, "gif"),
        (rb"RIFF....WEBP", Media.IMAGE, "webp"),
        (rb"BM....\0\0\0\0", Media.IMAGE, "bmp"),
        (rb"II\*\0|MM\0\*", Media.IMAGE, "tiff"),
        (rb"....ftypavi[fs]", Media.IMAGE, "avif"),
        (rb"....ftyp(hei[cx]|mif1)", Media.IMAGE, "heic"),
        (rb"....ftypM4[AB] ", Media.AUDIO, "m4a"),
        (rb"....ftypqt  ", Media.VIDEO, "mov"),
        (rb"....ftyp", Media.VIDEO, "mp4"),
        (rb"\x1a\x45\xdf\xa3.{,60}matroska", Media.VIDEO, "mkv"),
        (rb"\x1a\x45\xdf\xa3", Media.VIDEO, "webm"),
        (rb"RIFF....AVI ", Media.VIDEO, "avi"),
        (rb"RIFF....WAVE", Media.AUDIO, "wav"),
        (rb"ID3[\x02-\x04]|\xff[\xfb\xfa\xf3\xf2\xe3]", Media.AUDIO, "mp3"),
        (rb"\xff[\xf1\xf9]", Media.AUDIO, "aac"),
        (rb"OggS\0", Media.AUDIO, "ogg"),
        (rb"fLaC", Media.AUDIO, "flac"),
        (rb"%PDF-", Media.FILE, "pdf"),
        (rb"PK\x03\x04", Media.FILE, "zip"),
        (rb"\x1f\x8b\x08", Media.FILE, "gz"),
        (rb"glTF", Media.FILE, "glb"),
        (rb"\x93NUMPY", Media.FILE, "npy"),
        # A drawing, but one that neither Slack nor Pillow can show.
        (rb"\s*(<\?xml[^>]*>\s*)?(<!DOCTYPE svg[^>]*>\s*)?<svg[\s>]", Media.FILE, "svg"),
    ]
]


def sniff(data: bytes) -> tuple[Media, str]:
    """The kind of file and its extension, without a dot. UNKNOWN if no signature matches."""
    head = data[:_HEAD_LENGTH]
    for signature, media, extension in _SIGNATURES:
        if signature.match(head):
            return media, extension
    return UNKNOWN
