"""Write the file that tells a linker what to export."""

import re

from ligate.core.errors import LinkError, printable
from ligate.tools.api import Symbol
from ligate.tools.exports.usage import Usage
from ligate.tools.process.elf import ElfImage

HEADING = "# Written by `ligate exports`. It hides what the clients that it was shown do not use."
PLAIN = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
KEYWORDS = ("global", "local", "extern")


def export_list(usage: Usage) -> tuple[str, str]:
    """The file's text, and the linker's option that reads it."""
    kept = [each for each in usage.exports if each.name in usage.reasons]
    if isinstance(usage.library, ElfImage):
        lines = _version_script(usage.library.binary.version_parents, kept, usage.unused)
        return "\n".join([HEADING, *lines, ""]), "--version-script"
    return "\n".join([HEADING, *sorted(_listed(each.name) for each in kept), ""]), "-exported_symbols_list"


def _version_script(versions: dict[str, list[str]], kept: list[Symbol], unused: list[Symbol]) -> list[str]:
    """A version stays even if it is left empty, since clients ask for it by name."""
    if not versions:
        return _node("", [], _names(kept), ["*"])
    # A symbol without a version is in no node, so a wildcard would hide it.
    is_exact = any(each.version not in versions for each in kept)
    lines = []
    for index, (version, parents) in enumerate(versions.items()):
        owned = (version, None) if index == 0 else (version,)
        hidden = _names([each for each in unused if each.version in owned]) if is_exact else ["*"]
        lines += _node(version, parents, _names([each for each in kept if each.version == version]), hidden)
    return lines


def _node(name: str, parents: list[str], exported: list[str], hidden: list[str]) -> list[str]:
    lines = [f"{name} {{".lstrip()]
    for title, names in (("global", exported), ("local", hidden)):
        lines += [f"  {title}:"] * bool(names) + [f"    {each};" for each in names]
    return [*lines, " ".join(["}", *parents]) + ";"]


def _names(symbols: list[Symbol]) -> list[str]:
    return [_quoted(name) for name in sorted({each.name for each in symbols})]


def _quoted(name: str) -> str:
    if PLAIN.fullmatch(name) and name not in KEYWORDS:
        return name
    if '"' in name or "\n" in name:
        raise LinkError(f"a version script cannot name {printable(name)}")
    return f'"{name}"'


def _listed(name: str) -> str:
    """The list has no quotes. A wildcard is put in brackets, and `?` stands for what would end a line."""
    return re.sub(r"[\x00-\x1f#\\]|^ | $", "?", re.sub(r"[*?[]", r"[\g<0>]", name))
