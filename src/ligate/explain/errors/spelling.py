"""Take a demangled name apart, and compare such parts."""

import re

ANONYMOUS = "(anonymous namespace)"
STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char>>"

# What each build of the standard library adds to the names of its types
LIBCXX, DEBUG_MODE, NEW_ABI = "std::__1::", "std::__debug::", "cxx11"
ABI_MARKS = re.compile(r"\[abi:\w+\]|(?<=std::)(?:__cxx11|__1|__debug)::")
STREAMS = re.compile(r"std::basic_(\w+)<char, std::char_traits<char>>")

TEXT_TYPES = {"string", "basic_string", "basic_string_view"}
NUMBER_WORDS = {"bool", "char", "short", "int", "long", "signed", "unsigned", "__int128", "float", "double"}


class Name:
    """`geometry::Shape::area<int>(double) const` is a scope, an identifier, arguments and a signature."""

    def __init__(self, demangled: str, is_mangled: bool) -> None:
        self.text, self.is_mangled = demangled, is_mangled
        head, self.parameters, self.qualifiers = _split_signature(demangled.replace(f"{ANONYMOUS}::", ""))
        *self.scope, last = _split_scopes(re.sub(r"\[abi:\w+\]", "", head))
        self.is_operator = bool(re.match(r"operator\b", last))
        self.identifier, bracket, rest = (last, "", "") if self.is_operator else last.partition("<")
        self.arguments = bracket + rest
        self.path = [*self.scope, last]

    @property
    def is_template(self) -> bool:
        return bool(self.arguments) or any("<" in each for each in self.scope)

    @property
    def search_word(self) -> str:
        """An identifier that its mangled form spells out. Constructors and operators have codes instead."""
        is_coded = self.is_operator or self.identifier.startswith("~")
        return "".join(self.scope[-1:]).partition("<")[0] if is_coded else self.identifier


def _split_signature(text: str) -> tuple[str, str | None, str]:
    head, bracket, qualifiers = text.rpartition(")")
    if not bracket or set(qualifiers.split()) - {"const", "volatile", "&", "&&"}:
        return text, None, ""
    depth = 1
    for at in reversed(range(len(head))):
        depth += (head[at] == ")") - (head[at] == "(")
        if not depth:
            return head[:at], head[at + 1 :], qualifiers
    return text, None, ""


def _split_scopes(text: str) -> list[str]:
    """Without the type that a template's name starts with."""
    parts: list[str] = []
    start = depth = 0
    for token in re.finditer(r"\boperator\b|::|[<({ })>]", text):
        depth += (token[0] in "<({") - (token[0] in ">)}")
        if not depth and token[0] == "operator":
            break
        if not depth and token[0] in (" ", "::"):
            parts = [*parts, text[start : token.start()]] if token[0] == "::" else []
            start = token.end()
    return [*parts, text[start:]]


def without_abi(text: str) -> str:
    return STREAMS.sub(r"std::\1", ABI_MARKS.sub("", text).replace(STRING, "std::string"))


def readable(text: str) -> str:
    """With the usual name for a string, which would otherwise fill the line."""
    for space in ("std::__cxx11::", LIBCXX):
        inner = LIBCXX if space == LIBCXX else "std::"
        full = f"{space}basic_string<char, {inner}char_traits<char>, {inner}allocator<char>>"
        text = text.replace(full, f"{space}string")
    return text


def are_close(one: Name, other: Name) -> bool:
    """Whether one function's parameters could be the other's after an edit: retyped, or a few added."""
    if one.parameters is None or other.parameters is None:
        return one.is_mangled
    fewer, more = sorted((_split_parameters(each) for each in (one.parameters, other.parameters)), key=len)
    if len(fewer) < len(more):
        return len(more) - len(fewer) <= 2 and set(fewer) <= set(more)
    ours, theirs = ([_family(each) for each in parameters] for parameters in (fewer, more))
    changes = sum(mine != its for mine, its in zip(ours, theirs, strict=True))
    return sorted(ours) == sorted(theirs) or 2 * changes <= len(ours)


def _family(parameter: str) -> str:
    """What a type has in common with those that it is often changed to."""
    words = re.findall(r"[\w:]+", parameter.partition("<")[0])
    words = [each.rpartition("::")[2] for each in words if each not in ("const", "volatile")]
    if set(words) & TEXT_TYPES or (words[-1:] == ["char"] and "*" in parameter):
        return "text"
    return "number" if set(words) <= NUMBER_WORDS else " ".join(words)


def _split_parameters(text: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for token in re.finditer(r", |[<()>]", text):
        depth += (token[0] in "<(") - (token[0] in ">)")
        if not depth and token[0] == ", ":
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]] if text else []


def is_slip(wanted: str, found: str) -> bool:
    """Whether one identifier looks like the other mistyped, and not like its sibling.

    `get_size` and `set_size`, `pos_x` and `pos_y`, `add` and `fadd`, `pipe` and `pipe2` are all siblings.
    """
    ours, theirs = (each.replace("_", "").lower() for each in (wanted, found))
    if ours == theirs:
        return wanted != found and len(ours) > 1
    if len(wanted) < len(found):
        wanted, found = found, wanted
    at = next((at for at, each in enumerate(found) if each != wanted[at]), len(found))
    if any(each[at : at + 1].isdigit() for each in (wanted, found)):
        return False
    if wanted[at : at + 2] == found[at : at + 2][::-1] and wanted[at + 2 :] == found[at + 2 :]:
        return len(wanted) >= 4
    if wanted[at + 1 :] != found[at + (len(wanted) == len(found)) :]:
        return False
    word = next(
        (each for each in re.finditer(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", wanted) if each.end() > at), None
    )
    return word is not None and word.start() < at and len(word[0]) >= 4 and len(found) >= 5


def has_own_letter(wanted: str, found: str) -> bool:
    """Each system has variants that the others lack, one letter away: `stricmp`, `strlcpy`, `strnstr`."""
    ours, theirs = (each.replace("_", "").lower() for each in (wanted, found))
    if len(ours) > len(theirs):  # a key that was struck twice is no variant
        return re.sub(r"(.)\1+", r"\1", ours) != re.sub(r"(.)\1+", r"\1", theirs)
    return len(ours) == len(theirs) and sorted(ours) != sorted(theirs)
