"""The declarations that one kernel module needs, out of all those that it reaches.

Cython analyses and translates every inline function of every `.pxd` that it meets, which would take
longer than the module itself. So each module gets copies in which the functions that it never names
have no body. They stay declared, since a class's methods decide the layout of its table.
"""

import re
from collections.abc import Mapping

INLINE = re.compile(
    r"^(?P<indent> *)cdef inline (?P<signature>[^(]*?(?P<name>\w+)\(.*):\n(?P<body>(?:(?P=indent) .*\n|\n)*)",
    re.MULTILINE,
)
CIMPORT = re.compile(r"^from (?P<module>\S+) cimport (?P<names>.*)\n", re.MULTILINE)


def needed_declarations(name: str, source: str, declarations: Mapping[str, str]) -> dict[str, str]:
    """The text of each `.pxd` that goes into a module, its own included."""
    own = declarations.get(name, "")
    used = _used_names(source + own, _reached(name, declarations))
    pruned = {module: _prune(text, used) for module, text in _reached(name, declarations).items()}
    return _reached(name, pruned | {name: own})


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _reached(name: str, declarations: Mapping[str, str]) -> dict[str, str]:
    found = [name]
    for each in found:
        found += {line["module"] for line in CIMPORT.finditer(declarations.get(each, ""))} - set(found)
    return {each: declarations[each] for each in sorted(found) if each in declarations}


def _used_names(text: str, declarations: Mapping[str, str]) -> set[str]:
    """The words of `text`, and those of any inline function that has one of them for its name."""
    functions = [function for each in declarations.values() for function in INLINE.finditer(each)]
    used = _words(text)
    while called := [function for function in functions if function["name"] in used]:
        functions = [function for function in functions if function["name"] not in used]
        used.update(*(_words(function["body"]) for function in called))
    return used


def _prune(text: str, used: set[str]) -> str:
    def function(match: re.Match[str]) -> str:
        return match[0] if match["name"] in used else f"{match['indent']}cdef {match['signature']}\n"

    text = INLINE.sub(function, text)
    remaining = _words(CIMPORT.sub("", text))
    return CIMPORT.sub(lambda line: line[0] if _words(line["names"]) & remaining else "", text)
