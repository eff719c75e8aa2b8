"""Find the library to add.

Every library on the search path is asked once, about all the undefined names together. Several often
answer, since libraries bundle one another and sanitizers replace much of the C library. The user's own come
first, then those of the system that everyone knows, then one that shares the symbol's name, a shared one,
and the smallest.
"""

import os

from ligate.core.errors import printable
from ligate.explain.errors.link import DAMAGE, Library, Link
from ligate.explain.errors.messages import Hint
from ligate.explain.errors.offers import Offer, Offers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.explain.errors.reports import Undefined

WELL_KNOWN = ["-lSystem", "-lc", "-lm", "-lstdc++", "-lc++", "-lobjc", "-lgcc"]

# Runtimes that a compiler's option brings in, and how the names start that only they may answer for.
RUNTIMES = {
    "-lasan": ("-fsanitize=address", b"__asan"),
    "-lhwasan": ("-fsanitize=hwaddress", b"__hwasan"),
    "-llsan": ("-fsanitize=leak", b"__lsan"),
    "-ltsan": ("-fsanitize=thread", b"__tsan"),
    "-lubsan": ("-fsanitize=undefined", b"__ubsan"),
    "-lgcov": ("--coverage", b"__gcov"),
    "-lgomp": ("-fopenmp", b""),
}


def folder_entries(folders: list[str]) -> "Iterator[tuple[str, list[str]]]":
    """Each folder that can be read, once, with its sorted names."""
    seen = set()
    for folder in folders:
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            try:
                yield folder, sorted(os.listdir(real))
            except OSError:
                continue


def find_libraries(link: Link, problems: "list[Undefined]") -> dict[bytes, Hint]:
    if not problems:
        return {}
    hidden = {each.name for each in problems if each.is_hidden}
    best: dict[bytes, tuple[tuple[int, ...], Library, Offer]] = {}
    for library, offer in _offers(link, [each.name for each in problems]):
        is_system, option = link.is_system(library.path), library.option
        is_foreign = offer.architecture not in ("", link.architecture)
        if not option and not is_foreign:
            continue
        known = WELL_KNOWN.index(option) if option in WELL_KNOWN else len(WELL_KNOWN)
        stem = os.fsencode(option.removeprefix("-l").removeprefix("-framework ").lower())
        start = RUNTIMES.get(option, ("", b""))[1]
        size = sum(size for _, size in library.extents)
        for name in offer.names - hidden if offer.is_shared else offer.names:
            is_namesake = len(stem) > 1 and stem in name.lower()
            rank = (
                is_foreign or bool(library.obstacle),
                is_system,
                known,
                not is_namesake,
                not offer.is_shared,
                size,
            )
            if name.removeprefix(link.prefix).startswith(start) and (
                name not in best or rank < best[name][0]
            ):
                best[name] = rank, library, offer
    return {name: _hint(link, library, offer) for name, (_, library, offer) in best.items()}


def _offers(link: Link, names: list[bytes]) -> "Iterator[tuple[Library, Offer]]":
    reader = Offers(link, names)
    offers = dict.fromkeys(link.extents(link.library_paths()), Offer(set()))
    for library in link.libraries():
        for start, size in library.extents:
            if (start, size) not in offers:
                try:
                    offers[start, size] = reader.read(link.space.data[start : start + size])
                except DAMAGE:
                    offers[start, size] = Offer(set())
            if offers[start, size].names:
                yield library, offers[start, size]


def _hint(link: Link, library: Library, offer: Offer) -> Hint:
    path, option = printable(library.path), printable(library.option)
    if offer.architecture not in ("", link.architecture):
        text = f"was skipped: it is for {printable(offer.architecture)}, so build it for {link.architecture}"
        return Hint("architecture", f"{path} defines it, but {text}")
    if library.obstacle:
        return Hint("unreached-library", f"{path} defines it, but {printable(library.obstacle)}")
    option = RUNTIMES[option][0] if option in RUNTIMES else option
    return Hint("library", f"{os.path.basename(path)} defines it: add {option}", option)
