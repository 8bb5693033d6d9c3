"""What a folder holds, and a disk that fills."""

import base64
import gzip
import io
import re
import zipfile
from contextlib import contextmanager

import pytest


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def files_naming(folder, *words):
    """Those that hold any of the words, in any case: in their name, their bytes, or what those unpack to."""
    spellings = [
        word.lower().encode(encoding) for word in words for encoding in ("utf-8", "utf-16-le", "utf-32-le")
    ]
    return [
        name
        for name, content in contents(folder).items()
        if any(word in each.lower() for each in (name.encode(), *_unpacked(content)) for word in spellings)
    ]


def _unpacked(content):
    yield content
    yield from map(base64.b64decode, re.findall(rb"base64,([\w+/=]+)", content))
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from map(archive.read, archive.namelist())
    elif content.startswith(b"\x1f\x8b"):
        yield gzip.decompress(content)


@contextmanager
def full_disk(largest_bytes):
    """No file can grow past this size, here or in a child process. Python ignores the signal for it."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
