"""Find the library to add.

Every library on the search path, or beside one that the link names by its path, is asked once about all the
undefined names together. Several often answer: libraries bundle one another, come in several versions, and
sanitizers replace much of the C library. `_rank` chooses.
"""

import os
from itertools import islice

from ligate.core.errors import printable
from ligate.explain.errors.link import DAMAGE, Library, Link
from ligate.explain.errors.messages import Hint
from ligate.explain.errors.offers import Offer, Offers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.explain.errors.reports import Undefined

Rank = tuple[int, ...]

LIBRARY_SUFFIXES = (".tbd", ".dylib", ".so", ".a")
STRAY_LIMIT = 1000  # files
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
    best: dict[bytes, tuple[Rank, Library, Offer]] = {}
    for library, offer in _offers(link, [each.name for each in problems]):
        if not library.option and not _is_foreign(link, offer):
            continue
        rank, start = _rank(link, library, offer), RUNTIMES.get(library.option, ("", b""))[1]
        for name in offer.names - hidden if offer.is_shared else offer.names:
            if name.removeprefix(link.prefix).startswith(start) and (
                name not in best or rank < best[name][0]
            ):
                best[name] = rank, library, offer
    return {name: _hint(link, library, offer) for name, (_, library, offer) in best.items()}


def find_strays(link: Link, problems: "list[Undefined]") -> dict[bytes, Hint]:
    """Files that lie about: they may be what was forgotten, or be left from another build."""
    main, found = link.prefix + b"main", dict[bytes, Hint]()
    hidden = {each.name for each in problems if each.is_hidden}
    reader = Offers(link, [main, *(each.name for each in problems)])
    for path in islice(_stray_paths(link), STRAY_LIMIT if problems else 0):
        try:
            offers = [reader.read(link.space.data[at : at + size]) for at, size in link.extents([path])]
        except DAMAGE:
            continue
        for offer in offers:
            if main in offer.names or _is_foreign(link, offer) or (offer.is_shared and link.is_static):
                continue
            hint = Hint(
                "unlinked", f"{printable(path)} defines it, but is not in this link: add it", printable(path)
            )
            found = dict.fromkeys(offer.names - hidden if offer.is_shared else offer.names, hint) | found
    return found


def _stray_paths(link: Link) -> "Iterator[str]":
    """In the current folder and the output's. Libraries come first, since they hold the objects."""
    used = set(map(os.path.realpath, [link.output, *link.library_paths()]))
    folders = list(folder_entries([".", os.path.dirname(link.output) or "."]))
    for suffixes in LIBRARY_SUFFIXES, ".o":
        for folder, names in folders:
            paths = (
                os.path.normpath(os.path.join(folder, each)) for each in names if each.endswith(suffixes)
            )
            yield from (each for each in paths if os.path.realpath(each) not in used)


def _rank(link: Link, library: Library, offer: Offer) -> Rank:
    """The least wins."""
    stem = os.fsencode(library.option.removeprefix("-l").removeprefix("-framework ").lower())
    is_namesake = len(stem) > 1 and any(stem in name.lower() for name in offer.names)
    return (
        _is_foreign(link, offer) or bool(library.obstacle),
        link.is_system(library.path),
        WELL_KNOWN.index(library.option) if library.option in WELL_KNOWN else len(WELL_KNOWN),
        not is_namesake,
        -len(offer.names),
        library.option != library.path,  # it lies beside an input, and so is of the same build
        not offer.is_shared,
        sum(size for _, size in library.extents).bit_length(),
        len(library.option),  # variants of a library add to its name
    )


def _is_foreign(link: Link, offer: Offer) -> bool:
    return offer.architecture not in ("", link.architecture)


def _candidates(link: Link) -> "Iterator[Library]":
    libraries = list(link.libraries())
    yield from libraries
    # Build systems name libraries by their paths, and the missing one is often of the same kind and folder.
    searched = set(map(os.path.realpath, {os.path.dirname(each.path) for each in libraries if each.option}))
    for folder, suffix in dict.fromkeys(
        (os.path.dirname(each), os.path.splitext(each)[1]) for each in link.library_paths()
    ):
        is_new = suffix in LIBRARY_SUFFIXES and os.path.realpath(folder) not in searched
        for _, names in folder_entries([folder] if is_new else []):
            for path in (os.path.join(folder, each) for each in names if each.endswith(suffix)):
                yield Library(path, path, link.extents([path]))


def _offers(link: Link, names: list[bytes]) -> "Iterator[tuple[Library, Offer]]":
    reader = Offers(link, names)
    offers = dict.fromkeys(link.extents(link.library_paths()), Offer(set()))
    for library in _candidates(link):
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
    if _is_foreign(link, offer):
        text = f"was skipped: it is for {printable(offer.architecture)}, so build it for {link.architecture}"
        return Hint("architecture", f"{path} defines it, but {text}")
    if library.obstacle:
        return Hint("unreached-library", f"{path} defines it, but {printable(library.obstacle)}")
    option = RUNTIMES[option][0] if option in RUNTIMES else option
    return Hint("library", f"{os.path.basename(path)} defines it: add {option}", option)
