"""The operations that leave an archive as it is: t, p and x."""

import os
import stat
import time

from ligate.core.errors import BadInput, printable
from ligate.core.output import OutputFile, is_stream
from ligate.formats.archive_writing import Member
from ligate.tools.ar.changing import Finder
from ligate.tools.ar.library import Library
from ligate.tools.ar.request import Request
from ligate.tools.inputs import FAILURES, cause_of
from ligate.tools.running import Run, text_of


def visit(run: Run, library: Library, request: Request) -> None:
    """One member that is missing or cannot be written does not stop the others."""
    if request.operation == "x" and library.is_thin:
        raise BadInput(0, "a thin archive holds nothing to extract")
    finder = Finder(library, request)
    for wanted in request.files or library.members:
        try:
            member = finder.require(wanted) if isinstance(wanted, str) else wanted
            VISITS[request.operation](run, library, request, member)
        except FAILURES as failure:
            run.error(f"{printable(library.path)}: {cause_of(failure)}")


def _list(run: Run, library: Library, request: Request, member: Member) -> None:
    details = ""
    if request.is_verbose:
        changed, owner, group, mode = member.attributes
        date = time.ctime(changed).split()
        when = f"{date[1]} {date[2]:>2} {date[3][:5]} {date[4][:4]}"
        details = (
            f"{stat.filemode(mode & 0o7777)[1:]} {owner}/{group} {len(library.contents(member)):6} {when} "
        )
    offset = f" {library.offsets[member]:#x}" if request.shows_offsets else ""
    run.print(details + text_of(library.spellings.get(member, member.name)) + offset)


def _print(run: Run, library: Library, request: Request, member: Member) -> None:
    if request.is_verbose:
        run.print(f"\n<{text_of(member.name)}>\n")
    run.write(library.contents(member))


def _extract(run: Run, _library: Library, request: Request, member: Member) -> None:
    """A name loses its folders, and a link in the file's place is not followed, so nothing leads outside."""
    name = os.path.basename(member.name)
    if name in (b"", b".", b"..") or b"\0" in name:
        raise BadInput(0, f"the member '{printable(member.name)}' has no name that a file can have")
    if name != member.name:
        run.warn(f"extracting {printable(member.name)} as {printable(name)}")
    path = os.path.join(request.folder, os.fsdecode(name))
    changed, _, _, mode = member.attributes
    if os.path.islink(path):
        os.unlink(path)
    if is_stream(path):
        raise BadInput(0, f"cannot write {printable(path)}: not an ordinary file")
    with OutputFile(path, len(member.data), executable=False) as file:
        file.write(0, member.data)
        os.fchmod(file.descriptor, mode & 0o777)
        if request.keeps_dates:
            os.utime(file.descriptor, (changed, changed))
    if request.is_verbose:
        run.print(f"x - {path}")


VISITS = {"t": _list, "p": _print, "x": _extract}
