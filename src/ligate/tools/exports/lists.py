"""Write the file that tells a linker what to export."""

import re

from ligate.core.errors import LinkError, printable
from ligate.tools.api import Symbol
from ligate.tools.exports.usage import Usage
from ligate.tools.process.elf import ElfImage

HEADING = "# Written by `ligate exports`. It hides what the clients that it was shown do not use."
PLAIN = re.compile(r"[A-Za-z_][\w.$]*", re.ASCII)
PATTERN_LENGTH = 32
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
    unversioned = [each.name for each in kept if each.version not in versions]
    lines = []
    for index, (version, parents) in enumerate(versions.items()):
        hidden = ["*"]
        if unversioned:  # those are in no node, so `*` would hide them
            owned = (version, None) if index == 0 else (version,)
            hidden = _names([each for each in unused if each.version in owned])
            hidden += _all_but(unversioned, {each.name for each in kept + unused}) if index == 0 else []
        lines += _node(version, parents, _names([each for each in kept if each.version == version]), hidden)
    return lines


def _all_but(names: list[str], placed: set[str]) -> list[str]:
    """Patterns for every other name, which keep hidden what an earlier script hid. `placed` need none.

    A name is another if it stops short of one of these, or goes on with a character that none of them has.
    """
    followers: dict[str, set[str]] = {}
    for name in names:
        for length in range(min(len(name) + 1, PATTERN_LENGTH)):
            followers.setdefault(name[:length], set()).update(name[length : length + 1])
    patterns = []
    for prefix, letters in sorted(followers.items()):
        others = "".join(sorted(letters))
        # Any other would need escapes, which linkers differ on.
        if PLAIN.fullmatch((prefix or "_") + others):
            if prefix and prefix not in placed:  # as a pattern, since lld refuses a name that is not defined
                patterns.append(f"{prefix[:-1]}[{prefix[-1]}]")
            patterns.append(f"{prefix}[!{others}]*" if others else f"{prefix}?*")
    return patterns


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
