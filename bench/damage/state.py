"""Cases for `--incremental`. Each needs an earlier link, whose state cannot be kept as a sample."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from random import Random

from bench.damage.mutations import BinaryMutator
from bench.damage.regions import Region
from ligate.core.incremental.cache import COLUMNS, MANIFEST, State

CACHE = "cache"
EDITED, BEFORE = "edited.o", "x86_64-rich.o"


def link_first(link: Callable[[], object], name: str) -> None:
    """Leave the state of a full link, in which the input `name` was intact and not yet edited."""
    os.environ["XDG_CACHE_HOME"] = CACHE  # in the working folder
    shutil.rmtree(CACHE, ignore_errors=True)
    shutil.copyfile(BEFORE, name)
    link()


def damage_file(chance: Random) -> None:
    """As another program would. The checksum or the time gives it away."""
    (path,) = Path(CACHE).rglob(chance.choice((MANIFEST, COLUMNS)))
    contents = path.read_bytes()
    while path.read_bytes() == contents:
        path.write_bytes(BinaryMutator(contents, [Region(0, len(contents))]).damage(chance))


def damage_columns(chance: Random) -> None:
    """As a failing disk would. Nothing gives it away, so the link works with what it finds."""
    state = State("out")
    facts, book = state.load()
    (path,) = Path(CACHE).rglob(COLUMNS)
    contents = path.read_bytes()
    used = [(start, len(contents[start:end].rstrip(b"\0"))) for start, end in book.extents.values()]
    regions = [Region(start, size + 7 & -8) for start, size in used if size]
    with open(path, "r+b") as file:
        file.write(BinaryMutator(contents, regions).damage(chance))
    state.save(facts, book)
    state.close()
