"""Why a symbol is undefined: gather the explanations, and keep the one or two that fit.

A definition of the very name, in the link or on the search path, is evidence, and there can be one of
each. Only where there is none does the best guess count, with any file that lies about unlinked.
"""

import re
from os.path import basename

from ligate.core.errors import printable
from ligate.explain.errors.libraries import find_libraries, find_strays
from ligate.explain.errors.link import OBJC_CLASS, Link
from ligate.explain.errors.lookalikes import Lookalikes, find_lookalikes, unreachable
from ligate.explain.errors.messages import Hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.errors.reports import Undefined

C_LIBRARIES = ("libc.", "libSystem.")
CXX_LIBRARIES = ("libstdc++.", "libc++.", "libsupc++.", "libc++abi.")
# How the names of the C++ runtime start: namespace std, the types that describe types, new and delete.
_STD = [
    b"_Z" + kind + b"S" + code for kind in b"|N|NK|TV|TI|TT|TVN|TIN|TTN".split(b"|") for code in (b"t", b"s")
]
_STREAMS = [b"_Z" + kind + b"S" + code for kind in (b"N", b"NK") for code in (b"a", b"b", b"d", b"i", b"o")]
_OTHERS = b"""_ZTVN10__cxxabiv1 _Znw _Zna _ZdlPv _ZdaPv __gxx_personality __dynamic_cast __cxa_allocate_
    __cxa_free_ __cxa_begin_ __cxa_end_ __cxa_throw __cxa_rethrow __cxa_guard_ __cxa_pure_ __cxa_deleted_
    __cxa_bad_ __cxa_call_ __cxa_get_ __cxa_demangle""".split()
CXX_RUNTIME = (*_STD, *_STREAMS, *_OTHERS)

CLASS_TABLES = ("vtable for ", "typeinfo for ", "VTT for ")


def diagnose(link: Link, problems: "list[Undefined]") -> list[list[Hint]]:
    names = [basename(path) for path in link.library_paths()]
    is_c_link = any(each.startswith(C_LIBRARIES) for each in names)
    is_c_link = is_c_link and not any(each.startswith(CXX_LIBRARIES) for each in names)
    settled = {each: hint for each in problems if (hint := _plain_cause(link, each, is_c_link))}

    # Test frameworks and lex offer a main, which nobody wants by accident.
    sought = [each for each in problems if each not in settled and each.name != link.prefix + b"main"]
    libraries = find_libraries(link, sought)
    examined = [each for each in problems[: link.limit or None] if each not in settled]
    cases = dict(zip(examined, find_lookalikes(link, examined), strict=True))
    strays = find_strays(link, [each for each in sought if each.name not in libraries])
    return [
        [settled[each]]
        if each in settled
        else _choose(cases.get(each), libraries.get(each.name), strays.get(each.name))
        for each in problems
    ]


def _plain_cause(link: Link, problem: "Undefined", is_c_link: bool) -> Hint | None:
    """What can be told without a search."""
    if problem.unexported:
        return unreachable(link, problem.unexported)
    name = problem.name.removeprefix(link.prefix)
    is_basic_type = name.startswith(b"_ZTI") and len(name[4:].lstrip(b"PK")) == 1
    if is_c_link and (name.startswith(CXX_RUNTIME) or is_basic_type):
        option = "-lc++" if b"St3__1" in name else link.cxx_library
        return Hint("cxx-driver", f"it is part of the C++ runtime: link with {link.cxx_drivers}", option)
    return None


def _choose(case: Lookalikes | None, library: Hint | None, stray: Hint | None) -> list[Hint]:
    evidence = case.evidence() if case else None
    if evidence and library and evidence.kind == "indirect-library" and library.option:
        return [library]
    if found := [each for each in (evidence, library) if each]:
        return found
    guess = case and (case.guess() or (None if stray else _missing_part(case)))
    return [each for each in (guess, stray) if each]


def _missing_part(case: Lookalikes) -> Hint | None:
    """What the compiler leaves out because the source leaves something else out."""
    wanted = case.wanted
    if wanted.text.startswith(CLASS_TABLES) and "std::" not in wanted.text:
        owner = wanted.text.partition(" for ")[2]
        text = f"it is compiled with {owner}'s first virtual function that is neither inline nor pure"
        return Hint("key-function", f"{text}: define that function, or link the file that does")
    if wanted.is_template and wanted.parameters is not None and wanted.scope[:1] != ["std"]:
        fix = "move its definition to the header, or instantiate it explicitly"
        return Hint("template", f"no file instantiates this template: {fix}")
    if wanted.is_mangled and wanted.parameters is None and _is_static_member(case):
        fix = f"define {wanted.text} in one source file, or mark it inline (C++17)"
        return Hint("static-member", f"a class only declares its static variables: {fix}")
    # A derived class's destructor calls it, though the source does not.
    if (
        wanted.identifier[:1] == "~"
        and "::~" in case.link.demangled(case.caller)
        and _is_base_part(case.name)
    ):
        fix = "define it, or link the file that does"
        return Hint(
            "destructor", f"a base class's destructor needs a body, even if it is pure virtual: {fix}"
        )
    if not case.link.prefix and case.name.startswith((b"__real_", b"__wrap_")):
        return _wrapping(printable(case.name))
    if case.name.startswith(OBJC_CLASS):
        owner = printable(case.name.removeprefix(OBJC_CLASS))
        fix = "link the file, library or framework that does"
        return Hint("objc-class", f"no input has @implementation {owner}: {fix}")
    if case.name == case.link.prefix + b"main":
        return Hint("no-main", "a program starts in main: link the file that defines it, or make a library")
    return None


def _wrapping(name: str) -> Hint:
    _, _, role, plain = name.split("_", 3)
    if role == "wrap":
        return Hint("wrap", f"--wrap={plain} sends calls of {plain} here: define it, or drop that option")
    option = f"-Wl,--wrap={plain}"
    return Hint("wrap", f"this name stands for {plain} only under --wrap: add {option}", option)


def _is_static_member(case: Lookalikes) -> bool:
    scope = case.wanted.scope
    is_nested = case.name.startswith(case.link.prefix + b"_ZN") and bool(scope)
    return is_nested and scope[-1][:1].isupper() and not re.search(rb"17h[0-9a-f]{16}E", case.name)  # Rust


def _is_base_part(destructor: bytes) -> bool:
    return destructor.endswith(b"D2Ev")
