"""Why a symbol is defined twice."""

from os.path import basename

from ligate.core.errors import printable
from ligate.explain.errors.link import OBJC_PARTS, Definition, Link
from ligate.explain.errors.messages import Hint

SOURCE_SUFFIXES = tuple(b".c .cc .cpp .cxx .c++ .C .m .mm .s .S .f .f90".split())

# By whether it is C++, and whether it is a function
HEADER_FIXES = {
    (False, False): "declare it extern there, and define it in one source file",
    (False, True): "make it static inline, or move its body to one source file",
    (True, False): "mark it inline (C++17), or leave a declaration and define it in one source file",
    (True, True): "mark it inline, or move its body to one source file",
}


def diagnose_duplicate(link: Link, definitions: list[Definition]) -> Hint | None:
    first = definitions[0]
    if any(link.is_forced_by_accident(each.file) for each in definitions):
        option = "-Wl,--no-whole-archive"
        text = f"--whole-archive also loads the compiler's libraries: add {option} after your archives"
        return Hint("whole-archive", text, option)
    contents = [link.object_contents(each.file) for each in definitions]
    if all(each.origin == first.origin for each in definitions) and all(
        each == contents[0] for each in contents
    ):
        return Hint("repeated-input", f"{first.origin} is linked more than once: name it only once")
    if first.name == link.prefix + b"main":
        return Hint("two-programs", "a program has one main: link these as separate programs")
    if first.name.startswith(OBJC_PARTS):
        owner = printable(first.name.partition(b"_$_")[2].partition(b".")[0])
        fix = "keep one or rename one, and #import only headers, not .m files"
        return Hint("objc-class", f"each has @implementation {owner}: {fix}")

    sources = [source for each in definitions if (source := link.source_of_definition(each))]
    is_cxx = first.name.startswith(link.prefix + b"_Z") or any(each.is_cxx for each in sources)
    fix = HEADER_FIXES[is_cxx, first.is_code]
    # Objects that were compiled in different folders reach one header by different paths.
    places = [(basename(each.path), each.line) for each in sources]
    are_alike = first.contents is not None and all(each.contents == first.contents for each in definitions)
    for source, place in zip(sources, places, strict=True):
        path = printable(source.path)
        if not source.path.endswith(SOURCE_SUFFIXES) and places.count(place) > 1:
            return Hint("header", f"{path} defines it in each file that includes it: {fix}")
        if sum((each.path, each.line) == (source.path, source.line) for each in sources) > 1:
            return Hint("repeated-source", f"{path} is compiled or included more than once: use it only once")
    if are_alike and not sources:
        return Hint("header", f"the definitions are identical: if a header holds it, {fix}")
    if are_alike and isinstance(first.contents, int):
        return Hint("missing-extern", "without extern, a declaration also defines: add extern to all but one")
    return None
