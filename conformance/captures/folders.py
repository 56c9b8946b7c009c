"""The files of a captured launch. They are only ever read as data, and its script and binaries not at all.

The layer never forgets an argument, even when a new kernel gets the handle of an old one. So a folder may
hold files that belong to no parameter, and a file is read only when the kernel's signature asks for it.
"""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from clref.layouts.errors import InputError, quote
from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.program import Launch
from clref.layouts.system.files import read_text
from clref.reference.emulator.frontend.constants import CHANNEL_ORDERS, CHANNEL_TYPES, SAMPLER_BITS

SOURCE_FILE = "kernel.cl"
BEFORE, AFTER = "Pre", "Post"
_NAME_FILE, _SIZES_FILE = "kernelName.txt", "worksizes.txt"
_FOLDER = re.compile(r"Enqueue_\d+_(.+)")
_CONTENT = re.compile(r"[^.].*_Arg_(\d+)_(?:Buffer_(\d+)\.bin|Image_(\d+)_\d+x\d+x\d+_\d+bpp\.raw)")
_NUMBER = re.compile(r"[0-9]{1,18}")
_MOST_VALUE_BYTES = 2**16
_USUAL_SAMPLER = {
    "NORMALIZED_COORDS": "TRUE",
    "ADDRESSING_MODE": "ADDRESS_CLAMP",
    "FILTER_MODE": "FILTER_NEAREST",
}


class DamagedCapture(InputError):
    """A file of a launch is missing, or does not hold what it must."""


class Content(NamedTuple):
    """A file with the bytes of a buffer or an image."""

    number: int
    """Equal numbers are one buffer."""
    path: Path
    is_image: bool

    @property
    def size_bytes(self) -> int:
        return self.path.stat().st_size

    def __str__(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


def find_captures(folder: Path) -> list["Capture"]:
    """The launch in this folder, or else all launches below it, in the order of their numbers."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder; give one launch's folder, or a folder of them")
    found = []
    for parent, folders, files in os.walk(folder.resolve(), followlinks=False):
        links = [Path(parent, each) for each in folders if Path(parent, each).is_symlink()]
        if _is_launch(Path(parent), [*folders, *files]):
            found.append(Path(parent))
            folders.clear()
        else:
            found += [each for each in links if _is_launch(each, os.listdir(each))]
            folders[:] = [each for each in folders if each != "__MACOSX"]
    if not found:
        raise InputError(
            f"{folder} holds no captured launch, which is a folder with {_NAME_FILE} and {_SIZES_FILE}; "
            "record one with Intel's Intercept Layer and CLI_CaptureReplay=1"
        )
    return [Capture(each) for each in sorted(found, key=_in_numerical_order)]


def _is_launch(folder: Path, names: list[str]) -> bool:
    if {_NAME_FILE, _SIZES_FILE}.intersection(names):
        return True
    # An unpacked archive may have a launch's name and hold the launch one level down.
    return bool(_FOLDER.fullmatch(folder.name)) and not any(map(_FOLDER.fullmatch, names))


def _in_numerical_order(folder: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(folder))


@dataclass(frozen=True)
class Capture:
    folder: Path

    @functools.cached_property
    def entry(self) -> str:
        name = self._text(_NAME_FILE).strip("\0 \t\n")
        if not re.fullmatch(r"[\w$]+", name):
            raise DamagedCapture(f"{_NAME_FILE} holds {quote(name)}, which is no name of a kernel")
        return name

    @property
    def label(self) -> str:
        """The kernel's name, as far as even a damaged capture tells it."""
        try:
            return self.entry
        except InputError:
            match = _FOLDER.fullmatch(self.folder.name)
            return match[1] if match else "?"

    @functools.cached_property
    def raw_source(self) -> str:
        """It ends with a NUL. A program that came as a binary has only that NUL, or no file at all."""
        return self._text(SOURCE_FILE) if self.has(SOURCE_FILE) else ""

    @property
    def is_compiled(self) -> bool:
        return self.has("kernel.spv") or any(self.folder.glob("DeviceBinary*.bin"))

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(self._text("buildOptions.txt").replace("\0", " ").split())

    @property
    def argument_count(self) -> int | None:
        """Not every driver tells the types of the arguments."""
        name = "ArgumentDataTypes.txt"
        lines = self._text(name).split("\n") if self.has(name) else []
        return sum(bool(line.strip()) for line in lines) or None

    def launch(self) -> Launch:
        """The launch, without its arguments."""
        text = self._text(_SIZES_FILE)
        rows = [_numbers(line, _SIZES_FILE) for line in text.split("\n") if line.strip()]
        if len(rows) != 3 or {len(row) for row in rows} not in ({1}, {2}, {3}):
            raise DamagedCapture(
                f"{_SIZES_FILE} holds {quote(text)}, but must have three lines of one to three numbers each"
            )
        global_size, local_size, offset = rows
        if any(local_size) and not all(local_size):
            raise DamagedCapture(f"{_SIZES_FILE} has the local size {local_size}, of which only a part is 0")
        return Launch(self.entry, (), global_size, local_size if any(local_size) else None, offset)

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def value(self, place: int) -> bytes | None:
        """What the program gave to clSetKernelArg."""
        if not self.has(name := f"Argument{place}.bin"):
            return None
        with (self.folder / name).open("rb") as file:
            return file.read(_MOST_VALUE_BYTES)

    def local_bytes(self, place: int) -> int | None:
        """The layer records this for any argument without a value, and so for a null buffer too."""
        return self._number(f"Local{place}.txt")

    def pointer_offset(self, place: int) -> int | None:
        """The layer records this for every buffer that it knew, except in its older releases."""
        return self._number(f"SVM_Arg_Offset_{place}.txt")

    def content(self, when: str, place: int) -> Content | None:
        """`when` is `BEFORE` or `AFTER`."""
        paths = sorted((self.folder / when).glob(f"*_Arg_{place}_*"))
        matches = [(_CONTENT.fullmatch(path.name), path) for path in paths if path.is_file()]
        found = [
            Content(int(match[2] or match[3]), path, bool(match[3]))
            for match, path in matches
            if match and int(match[1]) == place
        ]
        if len(found) > 1:
            raise DamagedCapture(
                f"{found[0]} and {found[1]} are both for argument {place}; capture into an empty folder"
            )
        return found[0] if found else None

    def image(self, place: int, content: Content) -> ImageFormat:
        name = f"Image_MetaData_{place}.txt"
        numbers = _numbers(self._text(name), name)
        if len(numbers) != 9:
            raise DamagedCapture(f"{name} has {len(numbers)} numbers, and must have 9")
        width, height, depth, texel_bytes, _, _, channel_type, order, _ = numbers
        if not 0 < content.size_bytes == width * height * depth * texel_bytes or depth != 1:
            raise DamagedCapture(
                f"{content} has {content.size_bytes:,} bytes, but {name} describes "
                f"{width} by {height} by {depth} texels of {texel_bytes} bytes"
            )
        names = {code: key.removeprefix("CLK_") for key, code in (CHANNEL_ORDERS | CHANNEL_TYPES).items()}
        return ImageFormat(width, height, *(names.get(code, hex(code)) for code in (order, channel_type)))

    def sampler(self, place: int) -> int:
        """As the bits that a kernel sees. A property that was not given has OpenCL's default."""
        text = self._text(name := f"Sampler{place}.txt")
        given = dict(re.findall(r"CL_SAMPLER_(\w+)\s*=\s*(?:CL_)?(\w+)", text))
        normalised, addressing, filtering = (given.get(key, usual) for key, usual in _USUAL_SAMPLER.items())
        constants = [f"CLK_NORMALIZED_COORDS_{normalised}", f"CLK_{addressing}", f"CLK_{filtering}"]
        if not set(constants) <= SAMPLER_BITS.keys() or (not given and text.strip() != "NULL"):
            raise DamagedCapture(f"{name} holds {quote(text)}, which describes no sampler")
        return sum(SAMPLER_BITS[each] for each in constants)

    def _text(self, name: str) -> str:
        if not self.has(name):
            raise DamagedCapture(f"{name} is missing")
        return read_text(self.folder / name, "the file")

    def _number(self, name: str) -> int | None:
        if not self.has(name):
            return None
        if len(numbers := _numbers(self._text(name), name)) != 1:
            raise DamagedCapture(f"{name} has {len(numbers)} numbers, and must have one")
        return numbers[0]


def _numbers(text: str, file: str) -> tuple[int, ...]:
    for word in text.split():
        if not _NUMBER.fullmatch(word):
            raise DamagedCapture(f"{file} holds {quote(word)}, which is no size")
    return tuple(map(int, text.split()))
