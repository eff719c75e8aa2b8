"""`/etc/ld.so.cache`, in which `ldconfig` lists the system's libraries for glibc's loader.

A header is followed by entries and then by strings, which are found by their offsets from that header.
Before glibc 2.32, a table in an older format came first.
"""

import os
from struct import Struct

from ligate.core.errors import BadInput

MAGIC, OLD_MAGIC = b"glibc-ld.so.cache1.1", b"ld.so-1.7.0"
HEADER = Struct("<20sI24x")  # the magic, and the number of entries
ENTRY = Struct("<4xII4xQ")  # the name, the path, and the processor features that the file needs


def read_loader_cache(contents: bytes) -> dict[str, list[str]]:
    """Each soname's paths, for all architectures. Builds for newer processors are left out."""
    start = contents.find(MAGIC) if contents.startswith(OLD_MAGIC) else 0
    cache = contents[max(start, 0) :]
    if not cache.startswith(MAGIC) or len(cache) < HEADER.size:
        raise BadInput(0, "not a cache of glibc's loader")
    end = HEADER.size + HEADER.unpack_from(cache)[1] * ENTRY.size
    if end > len(cache):
        raise BadInput(0, "truncated: the entries lie outside the file")

    def string(at: int) -> str:
        return os.fsdecode(cache[at : cache.find(b"\0", at)])

    paths: dict[str, list[str]] = {}
    for name, path, features in ENTRY.iter_unpack(cache[HEADER.size : end]):
        if not features:
            paths.setdefault(string(name), []).append(string(path))
    return paths
