"""The operations that change an archive: r, q, d and m. Nothing is written unless all of one succeeds."""

import os

from ligate.core.errors import BadInput, printable
from ligate.formats.archive_writing import Member
from ligate.tools.ar.library import Library
from ligate.tools.ar.request import Request
from ligate.tools.running import Run


class Finder:
    """Finds members by the names of files. Each is found once, so a name given twice finds two."""

    def __init__(self, library: Library, request: Request) -> None:
        self._library, self._request = library, request
        self._by_name: dict[bytes, list[Member]] = {}
        for member in library.members:
            self._by_name.setdefault(member.name, []).append(member)

    def take(self, path: str) -> Member | None:
        exact = self._library.name_for(path, keeps_folders=True)
        usual = self._library.name_for(path, self._request.keeps_folders)
        return self.take_named(exact if exact in self._by_name else usual)

    def take_named(self, name: bytes) -> Member | None:
        members = self._by_name.get(name, [])
        return members.pop(self._request.count - 1) if len(members) >= self._request.count else None

    def require(self, path: str) -> Member:
        member = self.take(path)
        if not member:
            raise BadInput(0, f"it has no member {printable(path)}")
        return member


def _report(run: Run, request: Request, letter: str, path: str) -> None:
    if request.is_verbose:
        run.print(f"{letter} - {path}")


def _new_members(library: Library, request: Request, path: str) -> list[Member]:
    name = library.name_for(path, request.keeps_folders)
    return library.members_for(path, name, request.is_deterministic, request.flattens)


def _insert(library: Library, request: Request, members: list[Member], leaving: set[Member]) -> None:
    """Put members at the end, or beside the member that the request names."""
    at = len(library.members)
    if request.side:
        at = library.members.index(Finder(library, request).require(request.place)) + (
            request.side == "after"
        )
    before, after = library.members[:at], library.members[at:]
    library.members = [each for each in before if each not in leaving] + members
    library.members += [each for each in after if each not in leaving]


def append(run: Run, library: Library, request: Request) -> None:
    for path in request.files:
        library.members += _new_members(library, request, path)
        _report(run, request, "a", path)


def replace(run: Run, library: Library, request: Request) -> None:
    finder = Finder(library, request)
    added: list[Member] = []
    leaving: set[Member] = set()
    for path in request.files:
        letter = ""
        for new in _new_members(library, request, path):
            old = finder.take_named(new.name)
            if (
                old
                and request.only_newer
                and old.attributes[0]
                and os.stat(path).st_mtime < old.attributes[0] + 1
            ):
                continue
            letter = "r" if old else "a"
            if old and not request.side:
                old.data, old.attributes = new.data, new.attributes
            else:
                added.append(new)
                leaving.update([old] if old else [])
        if letter:
            _report(run, request, letter, path)
    _insert(library, request, added, leaving)


def delete(run: Run, library: Library, request: Request) -> None:
    finder = Finder(library, request)
    leaving = set()
    for path in request.files:
        if member := finder.take(path):
            leaving.add(member)
            _report(run, request, "d", path)
        elif request.is_verbose:  # Makefiles count on this being no error
            run.print(f"No member named `{path}'")
    library.members = [each for each in library.members if each not in leaving]


def move(run: Run, library: Library, request: Request) -> None:
    finder = Finder(library, request)
    moved = [finder.require(path) for path in request.files]
    _insert(library, request, moved, set(moved))
    for path in request.files:
        _report(run, request, "m", path)


CHANGES = {"r": replace, "q": append, "d": delete, "m": move}
