"""Why `-lNAME` finds nothing, judged from the names of files alone."""

import os
import re

from ligate.core.errors import printable
from ligate.explain.errors.spelling import is_slip

DECORATED = re.compile(r"(?:lib)?(.+?)(?:\.(?:a|dylib|tbd|so(?:\.\d+)*))?")
LIBRARY = re.compile(r"lib(.+?)(\.a|\.dylib|\.tbd|\.so)")
VERSIONED = re.compile(r"lib(.+?)(?:\.so(?:\.\d+)+|(?:\.\d+)+\.dylib)")


def diagnose_missing(name: str, folders: list[str], suffixes: "tuple[str, ...]") -> str:
    """A line to end the error with, or nothing. The search tried `suffixes` in each of `folders`."""
    hint = _cause(name, folders, suffixes)
    return f"\n>>> {printable(hint)}" if hint else ""


def _cause(name: str, folders: list[str], suffixes: "tuple[str, ...]") -> str:
    if "/" in name:
        return f"-l takes a name, not a path: give {name} without -l" if os.path.isfile(name) else ""
    searched, here = _files(folders), _files(["."])
    usable, nearby = _libraries(searched, suffixes), _libraries(here, suffixes)
    decorated = DECORATED.fullmatch(name)
    bare = decorated[1] if decorated else name
    if (path := usable.get(name)) and os.path.islink(path) and not os.path.exists(path):
        return f"{path} is a symbolic link to {os.readlink(path)}, which does not exist"
    if name in nearby and name not in usable:
        return f"{nearby[name]} is not on the search path: add -L."
    if bare != name and (path := usable.get(bare) or nearby.get(bare)):
        return f"-l adds lib and the suffix itself: for {path}, use {'-L. ' * (bare not in usable)}-l{bare}"
    if ".so" not in suffixes and name == "gcc_s":  # it has no archive, and no static link asks for it
        return "-Bstatic also applies to the compiler's libraries: add -Wl,-Bdynamic after your own"
    if ".so" not in suffixes and (path := _libraries(searched, (".so",)).get(name)):
        return f"there is {path}, but only lib{name}.a can be used here: build or install that"
    for file, path in searched.items():
        if (match := VERSIONED.fullmatch(file)) and match[1] == name and os.path.isfile(path):
            return f"-l does not look for {path}: install its development package, or name it by its path"
    for other, path in usable.items():
        if other != name and (is_slip(name, other) or other.lower() == name.lower()):
            return f"did you mean -l{other}, for {path}?"
    return ""


def _files(folders: list[str]) -> dict[str, str]:
    """The first path of each name."""
    from ligate.explain.errors.libraries import folder_entries

    found: dict[str, str] = {}
    for folder, names in folder_entries(folders):
        folder = os.path.realpath(folder) if "/../" in folder else folder  # as GCC spells /usr/lib
        found |= {name: os.path.join(folder, name) for name in names if name not in found}
    return found


def _libraries(files: dict[str, str], suffixes: "tuple[str, ...]") -> dict[str, str]:
    """Paths, by what follows -l."""
    found: dict[str, str] = {}
    for file, path in files.items():
        if (match := LIBRARY.fullmatch(file)) and match[2] in suffixes:
            found.setdefault(match[1], path)
    return found
