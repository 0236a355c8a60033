"""Collects a job's result files, and gives each a kind and a safe, distinct name."""

import re
from collections.abc import Iterable
from hashlib import sha256
from urllib.parse import unquote, urlsplit

from jobbot.backends.extraction.blobs import LONGEST_URL
from jobbot.core.snapshot import MOST_OUTPUTS, Media, Output
from jobbot.core.sniff import UNKNOWN, sniff

_LONGEST_STEM = 80
_UNSAFE = re.compile(r"[^\w .+()-]+")
_EXTENSION = re.compile(r"[a-z][a-z0-9]{0,10}")
_MEDIA_BY_EXTENSION = {
    extension: media
    for media, extensions in {
        Media.IMAGE: "png jpg jpeg jfif gif webp bmp tif tiff avif heic",
        Media.VIDEO: "mp4 m4v mov webm mkv avi",
        Media.AUDIO: "mp3 wav flac ogg opus m4a aac",
        Media.FILE: "zip gz tar pdf txt log json jsonl csv html svg srt vtt glb gltf fbx stl obj "
        "ply npy psd bin pt ckpt safetensors",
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
    """A job's files in the order found, each once."""

    def __init__(self, earlier: Iterable[Output] = ()) -> None:
        self.outputs: list[Output] = []
        self.left_out = 0  # past MOST_OUTPUTS
        self.paths: dict[str, str] = {}  # where in the JSON each was found, by its name
        self._indexes: dict[str, int] = {}  # by digest and by link
        for output in earlier:
            self._append(output)

    @property
    def has_result(self) -> bool:
        """Whether any is surely a file. A link of no known kind may be a help page."""
        unsure = (o for o in self.outputs if o.media is Media.FILE and not o.data)
        return sum(_split(o.name)[1] not in _MEDIA_BY_EXTENSION for o in unsure) < len(self.outputs)

    def add(
        self,
        url: str = "",
        data: bytes | None = None,
        filename: str = "",
        presumed: Media = Media.FILE,
        *,
        caption: str = "",
        path: str = "",
    ) -> Output | None:
        """Add a file that came as a link, as bytes, or as both. None if there are too many.

        `presumed` is the kind of a link whose extension does not tell.
        """
        digest = _digest(data)
        if (index := self._indexes.get(digest, self._indexes.get(url))) is not None:
            known = self.outputs[index]
            # Under another name, it is the same file mentioned again.
            copies = known.copies + (self.paths.get(known.name, path) == path)
            update = {"copies": copies} | ({"data": data, "digest": digest} if data else {})
            self.outputs[index] = known.model_copy(update=update)
            return known
        if len(self.outputs) >= MOST_OUTPUTS:
            self.left_out += 1
            return None
        stem, extension = _split(filename)
        path_stem, path_extension = _split(unquote(urlsplit(url).path))
        extension = path_extension if path_extension in _MEDIA_BY_EXTENSION else extension
        media = _MEDIA_BY_EXTENSION.get(extension, presumed)
        if data and not (sniff(data) == UNKNOWN and media is Media.FILE and extension):
            media, extension = sniff(data)
        name = self._distinct(stem or path_stem or f"{media}-{len(self.outputs) + 1}", extension)
        self.paths[name] = path
        output = Output(media=media, name=name, url=url, data=data, digest=digest, caption=caption)
        self._append(output)
        return output

    def add_output(self, output: Output) -> None:
        """Add a file of another collection, or an attachment, unless it is here already."""
        output = output.model_copy(update={"digest": output.digest or _digest(output.data)})
        if (output.digest or output.url) not in self._indexes:
            self._append(output.model_copy(update={"name": self._distinct(*_split(output.name))}))

    def _append(self, output: Output) -> None:
        self._indexes |= dict.fromkeys(filter(None, (output.digest, output.url)), len(self.outputs))
        self.outputs.append(output)

    def _distinct(self, stem: str, extension: str) -> str:
        suffix, taken = extension and f".{extension}", {each.name.lower() for each in self.outputs}
        while (stem + suffix).lower() in taken:
            stem = f"{stem}-{len(self.outputs) + 1}"
        return stem + suffix


def _digest(data: bytes | None) -> str:
    return sha256(data).hexdigest()[:16] if data else ""


def _split(path: str) -> tuple[str, str]:
    """A safe stem and extension. Either may be empty."""
    name = path.replace("\\", "/").rpartition("/")[2]
    stem, dot, extension = name.rpartition(".")
    if not dot or not _EXTENSION.fullmatch(extension.lower()):
        stem, extension = name, ""
    return _UNSAFE.sub("_", stem[:_LONGEST_STEM]).strip(". -"), extension.lower()
