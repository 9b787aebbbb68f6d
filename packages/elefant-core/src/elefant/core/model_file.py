"""Model files: a zip of ``manifest.json`` and NumPy arrays. Loading runs no code from one."""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elefant.core.checks import Array
from elefant.core.encoding import Decoder, Encoder, ModelFileError
from elefant.core.files import replacing

__all__ = ["Contents", "ModelFileError", "load", "read", "save"]

FORMAT = "elefant"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# How many times its stored size a member may be, in a file that another tool has repacked.
LARGEST_RATIO = 100


class Contents(NamedTuple):
    """A saved object, and what was saved beside it."""

    model: Any
    metadata: dict[str, Any]


def save(
    model: object, path: str | os.PathLike[str], metadata: Mapping[str, Any] | None = None
) -> None:
    """Write a registered object. An existing file is replaced only once the new one is whole.

    Raises
    ------
    TypeError
        Before anything is written, if the object holds a function or an unregistered class.
    """
    encoder = Encoder()
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "object": encoder.encode(model, type(model).__name__),
        "metadata": encoder.encode(dict(metadata or {}), "metadata"),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(encoder.arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """The object that ``save`` wrote.

    Raises
    ------
    ModelFileError
        If the file is damaged, or was written by a newer version.
    LookupError
        If a plugin that it needs is not installed.
    """
    return read(path).model


def read(path: str | os.PathLike[str]) -> Contents:
    """``load``, together with the metadata."""
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read_archive(archive, os.fstat(stream.fileno()).st_size)
        except Exception as error:
            if isinstance(error, LookupError) and not isinstance(error, KeyError | IndexError):
                raise type(error)(f"cannot load {path}: {error}") from error
            if isinstance(error, ModelFileError):
                raise ModelFileError(f"cannot load {path}: {error}") from error
            if isinstance(error, MemoryError):
                raise
            raise ModelFileError(
                f"cannot load {path}: it is damaged, cut short or not a model file ({error})"
            ) from error


def _read_archive(archive: zipfile.ZipFile, size: int) -> Contents:
    claimed = sum(member.file_size for member in archive.infolist())
    if claimed > LARGEST_RATIO * size:
        raise ModelFileError(f"its {size} bytes claim to unpack to {claimed}")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise ModelFileError(f"its format is {manifest['format']!r}, not {FORMAT!r}")
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"it has the newer format version {manifest['format_version']}, and this "
            f"elefant-core reads up to {FORMAT_VERSION}; upgrade elefant-core"
        )
    decoder = Decoder(lambda number: _read_array(archive, f"arrays/{number}.npy"))
    return Contents(decoder.decode(manifest["object"]), decoder.decode(manifest["metadata"]))


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        version = np.lib.format.read_magic(member)
        formats = np.lib.format
        header = (
            formats.read_array_header_1_0 if version == (1, 0) else formats.read_array_header_2_0
        )
        shape, _, dtype = header(member)
        # NumPy would allocate whatever the header says. An exact fit also reaches the checksum.
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ModelFileError(f"it is damaged: {name} does not hold the {shape} that it claims")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
