"""How GNU nm and llvm-nm say which object the symbols are from: above them, or under `-A` before each."""

import os

from ligate.tools.nm.options import DARWIN, NAMES, POSIX, SYSV, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.inputs import Input


def _sysv_columns(is_wide: bool) -> bytes:
    gap = b" " * 8 * is_wide
    return b"Name                  Value   %bClass        Type         Size     %bLine  Section" % (gap, gap)


def _gnu_name(source: "Input", member_form: bytes) -> bytes:
    path = os.fsencode(source.path)
    return path if source.member is None else member_form % (path, source.member_path)


def gnu_heading(source: "Input", settings: Settings, is_wide: bool) -> bytes:
    if settings.format == SYSV:
        what = b"Undefined symbols" if settings.undefined_only else b"Symbols"
        return b"\n\n%b from %b:\n\n%b\n\n" % (what, _gnu_name(source, b"%b[%b]"), _sysv_columns(is_wide))
    is_alone = source.member is None and not settings.several_files
    if settings.print_file or settings.format == NAMES or is_alone:
        return b""
    if settings.format == POSIX:
        return _gnu_name(source, b"%b[%b]") + b":\n"
    return b"\n%b:\n" % (os.fsencode(source.path) if source.member is None else source.member_path)


def gnu_prefix(source: "Input", settings: Settings) -> bytes:
    if not settings.print_file or settings.format == NAMES:
        return b""
    if settings.format == POSIX:
        return _gnu_name(source, b"%b[%b]") + b": "
    return _gnu_name(source, b"%b:%b") + b":"


def llvm_heading(source: "Input", settings: Settings, is_wide: bool) -> bytes:
    if settings.print_file:
        return b""
    path = os.fsencode(source.path)
    heading = b""
    if source.member is not None or source.architecture:
        member = b"" if source.member is None else b"(%b)" % source.member
        if source.has_rivals:
            heading = b"\n%b%b (for architecture %b):\n" % (path, member, source.architecture.encode())
        elif member:
            heading = b"\n%b:\n" % (path + member if source.architecture else source.member_path)
        elif not source.is_picked:
            heading = b"\n%b:\n" % path
    elif settings.several_files and settings.format not in (SYSV, DARWIN):
        heading = b"\n%b:\n" % path
    if settings.format == SYSV:
        heading += b"\n\nSymbols from %b:\n\n%b\n" % (source.member or path, _sysv_columns(is_wide))
    return heading


def llvm_prefix(source: "Input", settings: Settings) -> bytes:
    if not settings.print_file:
        return b""
    prefix = b"(for architecture %b):" % source.architecture.encode() if source.has_rivals else b""
    path = os.fsencode(source.path)
    if source.member is None:
        return prefix + path + b": "
    return prefix + (b"%b[%b]: " if settings.format == POSIX else b"%b:%b: ") % (path, source.member)
