"""Go through the files. Each is rebuilt whole before it is replaced, so a failure leaves it as it was."""

import os
import stat
from itertools import pairwise

from ligate.core.errors import BadInput, LinkError, printable
from ligate.tools.inputs import ARCHIVE, ELF, FAILURES, MACHO, UNIVERSAL, UNKNOWN, Input, cause_of
from ligate.tools.replacing import Pieces, replace_file
from ligate.tools.running import Run, run_tool
from ligate.tools.strip.options import SYNTAX, Settings


def main(arguments: list[str]) -> int:
    return run_tool("strip", _strip, arguments)


def _strip(run: Run, arguments: list[str]) -> None:
    settings = Settings()
    paths = SYNTAX.parse(arguments, settings)
    settings.finish()
    if not paths:
        raise LinkError("name a file")
    _refuse_apples_lists(arguments, paths)
    if settings.output and len(paths) > 1:
        raise LinkError("-o goes with one input file")
    stripper = _Stripper(run, settings)
    for path in paths:
        run.attempt(Input(path), stripper.strip_file)


def _refuse_apples_lists(arguments: list[str], paths: list[str]) -> None:
    """Apple's -s and -d take a list of what to keep. Read as GNU's, they would remove just that."""
    for option, word in pairwise(arguments):
        is_list = option in ("-s", "-d") and len(paths) > 1 and _kind_of(word) == UNKNOWN
        if is_list and any(_kind_of(path) in (MACHO, UNIVERSAL) for path in paths):
            raise LinkError(
                f"{printable(word)}: file format not recognized, so nothing is stripped\n"
                f">>> {option} takes no list here: to keep the symbols that a file lists, use --keep-symbols"
            )


def _kind_of(path: str) -> str:
    try:
        return Input(path).kind if os.path.isfile(path) else ""
    except BadInput:
        return ""  # it is reported in its turn


class _Stripper:
    def __init__(self, run: Run, settings: Settings) -> None:
        self.run, self.settings = run, settings

    def strip_file(self, source: Input) -> None:
        output = self.settings.output
        try:
            status = os.stat(source.path)  # before reading changes the time of access
        except OSError as failure:
            raise BadInput(0, failure.strerror or str(failure)) from None
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(0, "not an ordinary file")
        if source.kind not in (ELF, MACHO, ARCHIVE, UNIVERSAL):
            raise BadInput(0, source.mismatch)
        pieces = self._stripped(source)
        if pieces or output:
            is_copy = bool(output) and not (os.path.exists(output) and os.path.samefile(output, source.path))
            replace_file(
                output or source.path, pieces or [source.data], status, self.settings.keeps_times, is_copy
            )
            if self.settings.is_verbose:
                self.run.print(
                    f"stripped {printable(source.path)}" + (output and f" into {printable(output)}")
                )

    def _stripped(self, source: Input) -> Pieces | None:
        """None if it stays as it is."""
        if source.kind == ELF:
            from ligate.tools.strip.elf import strip_elf

            return strip_elf(source.data, self.settings)
        if source.kind == MACHO:
            from ligate.tools.strip.macho import strip_macho

            name = os.path.basename(os.fsencode(self.settings.output or source.path))
            return strip_macho(
                source.data,
                self.settings,
                name,
                self.run.pool,
                lambda text: self.run.warn(f"{source.label}: {text}"),
            )
        if source.kind == UNIVERSAL:
            return self._stripped_universal(source)
        return self._stripped_archive(source) if source.kind == ARCHIVE else None

    def _stripped_part(self, part: Input, what: str) -> Pieces | None:
        try:
            return self._stripped(part)
        except FAILURES as failure:
            raise BadInput(0, f"{what}: {cause_of(failure)}") from None

    def _stripped_universal(self, source: Input) -> Pieces | None:
        from ligate.formats.macho.universal_writing import repack_universal

        slices = source.children()
        if unknown := [each for each in slices if each.kind not in (MACHO, ARCHIVE)]:
            raise BadInput(0, f"{unknown[0].architecture}: file format not recognized")
        results = [self._stripped_part(each, each.architecture) for each in slices]
        if not any(results):
            return None
        return repack_universal(
            source.data, [new or [old.data] for new, old in zip(results, slices, strict=True)]
        )

    def _stripped_archive(self, source: Input) -> Pieces | None:
        from ligate.formats.archive_writing import DETERMINISTIC
        from ligate.tools.ar.library import Library

        library = Library.read(source)
        if library.is_thin:
            raise BadInput(0, "a thin archive holds no objects of its own; strip its members")
        is_changed = False
        for member, child in zip(library.members, source.children(), strict=True):
            if pieces := self._stripped_part(child, f"member {printable(member.name)}"):
                member.data, is_changed = memoryview(b"".join(pieces)), True
            if self.settings.is_deterministic and member.attributes != DETERMINISTIC:
                member.attributes, is_changed = DETERMINISTIC, True
        return library.pack(library.has_index) if is_changed else None
