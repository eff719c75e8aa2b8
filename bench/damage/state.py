"""Cases for `--incremental`. Each needs an earlier link, whose state cannot be kept as a sample."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from random import Random

from bench.damage.mutations import BinaryMutator
from bench.damage.regions import Region
from ligate.core.incremental.cache import COLUMNS, MANIFEST, State
from ligate.core.threads import Pool

CACHE = "cache"
EDITED, BEFORE = "edited.o", "x86_64-rich.o"


def link_first(link: Callable[[], object], name: str) -> None:
    """Leave the state of a full link, in which the input `name` was intact and not yet edited."""
    os.environ["XDG_CACHE_HOME"] = CACHE  # in the working folder
    shutil.rmtree(CACHE, ignore_errors=True)
    shutil.copyfile(BEFORE, name)
    link()


def damage(chance: Random) -> None:
    """As a failing disk would, which leaves the file's time alone."""
    is_manifest = chance.random() < 0.2
    (path,) = Path(CACHE).rglob(MANIFEST if is_manifest else COLUMNS)
    contents, times = path.read_bytes(), path.stat()
    regions = [Region(0, len(contents)), *([] if is_manifest else _used_rows(contents))]
    while (damaged := BinaryMutator(contents, regions).damage(chance)) == contents:
        pass
    path.write_bytes(damaged)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def _used_rows(contents: bytes) -> list[Region]:
    state = State("out")
    facts, book = state.load(Pool(1))
    state.save(facts, book)
    state.close()
    used = [(start, len(contents[start:end].rstrip(b"\0"))) for start, end in book.extents.values()]
    return [Region(start, size + 7 & -8) for start, size in used if size]
