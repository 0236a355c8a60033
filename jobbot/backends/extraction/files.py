"""Collect a job's result files: each once, typed, and safely named."""

import re
from urllib.parse import unquote, urlsplit

from jobbot.backends.extraction.blobs import LONGEST_URL
from jobbot.core.snapshot import Media, Output
from jobbot.core.sniff import UNKNOWN, sniff

MOST_OUTPUTS = 200

_LONGEST_STEM = 80
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]+")
_EXTENSION = re.compile(r"[a-z][a-z0-9]{0,10}")
_MEDIA_BY_EXTENSION = {
    extension: media
    for media, extensions in {
        Media.IMAGE: "png jpg jpeg jfif gif webp bmp tif tiff avif heic",
        Media.VIDEO: "mp4 m4v mov webm mkv avi",
        Media.AUDIO: "mp3 wav flac ogg opus m4a aac",
        Media.FILE: "zip gz tar pdf txt log json jsonl csv html svg srt vtt glb obj ply npy psd "
        "bin pt ckpt safetensors",
    }.items()
    for extension in extensions.split()
}


def is_link(text: str) -> bool:
    if len(text) > LONGEST_URL or not text[:8].lower().startswith(("http://", "https://")):
        return False
    try:
        return text.isprintable() and " " not in text and bool(urlsplit(text).hostname)
    except ValueError:
        return False


class Files:
    def __init__(self) -> None:
        self.outputs: list[Output] = []  # the first MOST_OUTPUTS
        self._seen: set[str | bytes] = set()
        self._names: set[str] = set()

    def __len__(self) -> int:
        """How many were found, kept or not."""
        return len(self._seen)

    def add_link(self, url: str, presumed: Media, filename: str = "") -> None:
        """`presumed` is the kind of a link whose extension does not tell."""
        if self._admits(url):
            stem, extension = _split(filename)
            path_stem, path_extension = _split(unquote(urlsplit(url).path))
            if path_extension in _MEDIA_BY_EXTENSION:
                extension = path_extension
            media = _MEDIA_BY_EXTENSION.get(extension, presumed)
            name = self._name(media, stem or path_stem, extension)
            self.outputs.append(Output(media=media, name=name, url=url))

    def add_bytes(self, data: bytes, filename: str = "") -> None:
        if data and self._admits(data):
            stem, claimed = _split(filename)
            media, extension = kind = sniff(data)
            if kind == UNKNOWN and _MEDIA_BY_EXTENSION.get(claimed) is Media.FILE:
                extension = claimed
            name = self._name(media, stem, extension)
            self.outputs.append(Output(media=media, name=name, data=data))

    def _admits(self, content: str | bytes) -> bool:
        is_new = content not in self._seen
        self._seen.add(content)
        return is_new and len(self.outputs) < MOST_OUTPUTS

    def _name(self, media: Media, stem: str, extension: str) -> str:
        position = len(self.outputs) + 1
        stem, suffix = stem or f"{media}-{position}", f".{extension}" if extension else ""
        while (stem + suffix).lower() in self._names:
            stem = f"{stem}-{position}"
        self._names.add((stem + suffix).lower())
        return stem + suffix


def _split(path: str) -> tuple[str, str]:
    """A safe stem and extension. Either may be empty."""
    name = path.replace("\\", "/").rpartition("/")[2]
    stem, dot, extension = name.rpartition(".")
    if not dot or not _EXTENSION.fullmatch(extension.lower()):
        stem, extension = name, ""
    stem = _UNSAFE.sub("_", stem[:_LONGEST_STEM]).strip("_-")
    return stem, extension.lower()
