"""Tell which inputs have changed, without reading those that have not.

An edit can keep a file's size and put its time of modification back, but it cannot keep the time of the
inode's last change. That time comes from a coarse clock, though, so a second edit within the same tick
would not show. A stamp is therefore trusted only if it was already old when the link began. A file without
a trusted stamp is read, and its members are known by their contents, whatever their names and order.
"""

import os
import stat

from xxhash import xxh3_64_intdigest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Stamp = tuple[int, ...]  # empty for what is not a plain file
    Known = tuple[object, list[int]]  # an input's identity, or None, and the numbers of its files

SECOND = 10**9
TICK = 12 * 10**6  # the longest of a kernel's, and a little more
COARSE_TICK = 2 * SECOND + TICK  # of file systems that keep no fractions
NEW = -1


def stamp_of(status: os.stat_result) -> "Stamp":
    if not stat.S_ISREG(status.st_mode):
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_at(path: str) -> "Stamp":
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ()


def is_settled(stamp: "Stamp", began: int) -> bool:
    """Whether the file was last changed a whole tick before `began`."""
    return bool(stamp) and stamp[-1] < began - (TICK if stamp[-1] % SECOND else COARSE_TICK)


def digest(contents: bytes | memoryview, seed: int = 0) -> int:
    """A number that a column can hold."""
    return xxh3_64_intdigest(contents, seed) - (1 << 63)


def match_files(
    before: "list[Known]",
    identities: list[object],
    digests: dict[int, int],
    read: "Callable[[int], list[int]]",
) -> list[list[int]]:
    """For each input, the number that each of its files had in the last link, or NEW.

    `digests` goes by those numbers. `read` gives the digests of the files in an input that has changed.
    """
    by_identity: dict[object, list[list[int]]] = {}
    for identity, files in reversed(before):
        by_identity.setdefault(identity, []).append(files)
    kept = [
        same.pop() if identity is not None and (same := by_identity.get(identity)) else None
        for identity in identities
    ]
    by_digest: dict[int, list[int]] = {}
    for unmatched in by_identity.values():
        for files in unmatched:
            for file in reversed(files):
                by_digest.setdefault(digests[file], []).append(file)
    return [
        [twins.pop() if (twins := by_digest.get(each)) else NEW for each in read(index)]
        if own is None
        else own
        for index, own in enumerate(kept)
    ]
