"""Explain an undefined symbol by a definition that the link has, but that does not satisfy it.

Each rule takes a definition that the sieve found, and gives a hint or nothing. A definition of the very
name is evidence. One of a similar name is a guess, and the rules for those are strict, because a wrong
hint costs more than a missing one.
"""

from ligate.core.errors import printable
from ligate.explain.errors import link as reach
from ligate.explain.errors.link import DAMAGE, Definition, Link, Place
from ligate.explain.errors.messages import Hint, definition_record, describe
from ligate.explain.errors.sieve import NameSet, Sieve, list_names
from ligate.explain.errors.spelling import (
    DEBUG_MODE,
    LIBCXX,
    NEW_ABI,
    Name,
    are_close,
    has_own_letter,
    is_slip,
    readable,
    without_abi,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ligate.explain.errors.reports import Undefined
    from ligate.explain.errors.sieve import NameList

FIRST_OPTIMIZED_KEY = 1 << 30  # above those of the linker's own lists

UNREACHABLE = {
    reach.STATIC: ("static", "but as static: remove static, so that other files can use it"),
    reach.HIDDEN: ("hidden", 'but as hidden: give it __attribute__((visibility("default")))'),
    reach.UNEXPORTED: (
        "hidden",
        "but does not export it: remove static or hidden visibility, and add it to any list of exports",
    ),
    reach.OLD_VERSION: (
        "old-version",
        "but only for programs that were linked earlier: it has been withdrawn",
    ),
    reach.INDIRECT: ("indirect-library", "but only another library links to that: add it to this link too"),
}


def parse(link: Link, name: bytes) -> Name:
    bare = name.removeprefix(link.prefix)
    is_mangled = bare.startswith(b"_Z") and link.demangled(name) != printable(bare)
    return Name(link.demangled(name) if is_mangled else printable(bare), is_mangled)


def unreachable(link: Link, definition: Definition) -> Hint:
    kind, text = UNREACHABLE[definition.reach]
    record = definition_record(link, definition)
    if definition.reach == reach.STATIC and b"_GLOBAL__N_" in definition.name:
        text = "but in an unnamed namespace: move it out, so that other files can use it"
    elif definition.reach == reach.STATIC and not definition.is_code and b"_Z" in definition.name[:3]:
        text = "but as static or const, which other files cannot use: declare it extern"
    return Hint(kind, f"{describe(record)} defines it, {text}", definition=record)


def find_lookalikes(link: Link, problems: "list[Undefined]") -> "list[Lookalikes]":
    """One pass over the inputs' names serves all the problems."""
    cases = [Lookalikes(link, problem) for problem in problems]
    queries = [(case, *query) for case in cases for query in case.queries()]
    sieve = Sieve([name for _, name, _ in queries], [word for _, _, word in queries])
    lists: dict[int, NameList] = {}
    for key, scope, names in link.name_lists() if queries else ():
        sieve.read(lists.setdefault(key, names), key, scope)
    origins: dict[int, str] = {}
    for key, (origin, defined) in enumerate(link.optimized_away() if queries else (), FIRST_OPTIMIZED_KEY):
        origins[key] = origin
        sieve.read(lists.setdefault(key, list_names(defined)), key, 0)
    for query, (case, _, _) in enumerate(queries):
        case.optimized = origins
        for key, row in sieve.kept(query):
            case.candidates.setdefault((key, row), lists[key].name(row))
    return cases


class Lookalikes:
    def __init__(self, link: Link, problem: "Undefined") -> None:
        self.link, self.problem, self.name = link, problem, problem.name
        self.wanted = parse(link, problem.name)
        self.candidates: dict[tuple[int, int], bytes] = {}  # names, by their list and row
        self.optimized: dict[int, str] = {}  # the file that a list is of, if it is intermediate code
        self._parsed: dict[bytes, Name] = {}
        use = problem.uses[0] if problem.uses else ""
        self._place: Place | None = None if isinstance(use, str) else link.place(use)
        self.caller = self._place.holder.name if self._place and self._place.holder else b""

    def queries(self) -> list[tuple[bytes, bytes]]:
        """The name itself, and the name that the other of C and C++ would have given it."""
        prefix, wanted = self.link.prefix, self.wanted
        word = wanted.search_word.encode()
        if self.name.startswith(prefix + b"_ZTI"):
            return [(prefix + b"_ZTV" + self.name[len(prefix) + 4 :], self.name[len(prefix) + 3 :])]
        if not word:
            return [(self.name, self.name[: len(prefix) + 4])] if wanted.is_operator else []
        spelled = b"%d%s" % (len(word) % 10, word)
        other = word if wanted.is_mangled else b"_Z%d%s" % (len(word), word)
        return [(self.name, spelled), (prefix + other, spelled)]

    def evidence(self) -> Hint | None:
        return (
            self._other_abi() or self._other_language(False) or self._out_of_reach() or self._without_rtti()
        )

    def guess(self) -> Hint | None:
        if self.name.removeprefix(self.link.prefix).startswith((b"_ZT", b"_ZG")):  # the compiler's own
            return None
        return (
            self._other_signature() or self._other_language(True) or self._other_scope() or self._misspelt()
        )

    # Evidence

    def _other_abi(self) -> Hint | None:
        wanted = self.wanted.text
        for found, definition in self._usable(
            lambda each: each.text != wanted and without_abi(each.text) == without_abi(wanted)
        ):
            if (LIBCXX in wanted) != (LIBCXX in found.text):
                cause, flags = "another C++ library", ["-stdlib=libstdc++", "-stdlib=libc++"]
                flag = flags[LIBCXX in found.text]
            elif (DEBUG_MODE in wanted) != (DEBUG_MODE in found.text):
                cause, flags = "another mode of libstdc++", ["-U_GLIBCXX_DEBUG", "-D_GLIBCXX_DEBUG"]
                flag = flags[DEBUG_MODE in found.text]
            elif (is_new := NEW_ABI in found.text) != (NEW_ABI in wanted):
                cause = f"libstdc++'s {'new' if is_new else 'old'} ABI"
                flag = f"-D_GLIBCXX_USE_CXX11_ABI={is_new:d}"
            else:
                continue
            return self._hint("cxx-abi", definition, f"it for {cause}: compile both with {flag}", flag)
        return None

    def _other_language(self, is_guess: bool) -> Hint | None:
        """A system's headers already say extern "C", and its names are common words: that is only a guess."""
        wanted = self.wanted

        def is_counterpart(found: Name) -> bool:
            cxx = wanted if wanted.is_mangled else found
            is_plain = cxx.parameters is not None and not cxx.scope and not cxx.arguments
            return (
                is_plain and found.is_mangled != wanted.is_mangled and found.identifier == wanted.identifier
            )

        for found, definition in self._usable(is_counterpart):
            if definition.is_code and definition.is_system == is_guess and not self._is_known(definition):
                if wanted.is_mangled:
                    text = f'{found.text} as a C function: put its declaration in extern "C" {{ }}'
                else:
                    text = f'{readable(found.text)} as a C++ function: declare it extern "C" there'
                return self._hint("extern-c", definition, text)
        return None

    def _out_of_reach(self) -> Hint | None:
        wanted = self.wanted
        signature = wanted.path, wanted.parameters, wanted.qualifiers
        for _, definition in self._matching(
            lambda each: (each.path, each.parameters, each.qualifiers) == signature
        ):
            if self.problem.is_hidden and definition.reach == reach.GLOBAL and definition.name == self.name:
                text = "it, but a hidden reference cannot reach a library: declare it without that visibility"
                return self._hint("hidden-reference", definition, text)
            if definition.reach != reach.GLOBAL:
                return unreachable(self.link, definition)
        return None

    def _without_rtti(self) -> Hint | None:
        table = self.wanted.text.replace("typeinfo for ", "vtable for ", 1)
        for _, definition in self._usable(lambda each: each.text == table != self.wanted.text):
            text = "the class's vtable, but not its typeinfo: compile that file without -fno-rtti"
            return self._hint("no-rtti", definition, text, "-frtti")
        return None

    # Guesses

    def _other_signature(self) -> Hint | None:
        wanted = self.wanted
        for found, definition in self._usable(
            lambda each: each.is_mangled and each.path == wanted.path and each.text != wanted.text
        ):
            # An inline overload, or one that the caller also uses, was declared beside the missing one.
            if are_close(wanted, found) and not definition.is_weak and not self._is_known(definition):
                text = f"{readable(found.text)}: make the declaration and the definition agree"
                return self._hint("signature", definition, text)
        return None

    def _other_scope(self) -> Hint | None:
        wanted = self.wanted

        def is_namesake(found: Name) -> bool:
            same = found.path[-1] == wanted.path[-1] and found.parameters == wanted.parameters
            return same and found.scope != wanted.scope and not found.is_template

        namesakes = [each for each in self._usable(is_namesake) if not each[1].is_system]
        for found, definition in namesakes:
            is_meant = _is_nested(wanted.scope, found.scope) or (
                len(namesakes) == 1 and _are_namespaces(wanted.scope, found.scope)
            )
            if is_meant and not definition.is_weak and not self._is_known(definition):
                text = f"{readable(found.text)}: declare and define it in the same namespace or class"
                return self._hint("namespace", definition, text)
        return None

    def _misspelt(self) -> Hint | None:
        wanted = self.wanted

        def is_near(found: Name) -> bool:
            if found.parameters != wanted.parameters or len(found.path) != len(wanted.path):
                return False
            changes = [pair for pair in zip(wanted.path, found.path, strict=True) if pair[0] != pair[1]]
            return not changes or (len(changes) == 1 and is_slip(*changes[0]))

        for found, definition in self._usable(is_near):
            is_private = definition.is_system and found.identifier[:1] == "_" != wanted.identifier[:1]
            # Where all else is equal, only the underscore that Mach-O puts before a name can differ.
            is_variant = found.path == wanted.path and (wanted.is_mangled or found.is_mangled)
            is_variant |= definition.is_system and has_own_letter(wanted.identifier, found.identifier)
            if not is_private and not is_variant and definition.name != self.name:
                record = definition_record(self.link, definition)
                spelled = readable(self.link.demangled(definition.name))
                return Hint(
                    "spelling", f"did you mean {spelled}? {describe(record)} defines that", "", record
                )
        return None

    # The candidates

    def _matching(self, test: "Callable[[Name], bool]") -> "Iterator[tuple[Name, Definition]]":
        for (key, row), name in self.candidates.items():
            if name not in self._parsed:
                self._parsed[name] = parse(self.link, name)
            try:
                definition = self._definition(key, row) if test(self._parsed[name]) else None
            except DAMAGE:
                continue
            if definition:
                yield self._parsed[name], definition

    def _definition(self, key: int, row: int) -> Definition | None:
        if key not in self.optimized:
            return self.link.definition(key, row)
        found = Definition(self.candidates[key, row], reach.NO_FILE, self.optimized[key], 0, 0)
        found.is_code = True  # for all that its name shows
        return found

    def _usable(self, test: "Callable[[Name], bool]") -> "Iterator[tuple[Name, Definition]]":
        """A function that calls the missing one, as a wrapper does, is not what it meant to call."""
        caller = self.caller
        return (
            each for each in self._matching(test) if each[1].reach == reach.GLOBAL and each[1].name != caller
        )

    def _is_known(self, definition: Definition) -> bool:
        """Whether the object that lacks the symbol also refers to this one, and so tells the two apart."""
        if not self._place:
            return False
        return bool(NameSet([definition.name]).rows_among(self.link.global_names(self._place.file, False)))

    def _hint(self, kind: str, definition: Definition, text: str, option: str = "") -> Hint:
        record = definition_record(self.link, definition)
        return Hint(kind, f"{describe(record)} defines {text}", option, record)


def _is_nested(one: list[str], other: list[str]) -> bool:
    """Whether one scope is the other with one name, or else only namespaces, left out."""
    shorter, longer = sorted((one, other), key=len)
    remaining = iter(longer)
    is_close = len(longer) == len(shorter) + 1 or _are_namespaces(one, other)
    return is_close and all(each in remaining for each in shorter)


def _are_namespaces(one: list[str], other: list[str]) -> bool:
    """Two classes often have a method of one name. Only custom tells them from namespaces."""
    return all(each[:1].islower() for each in set(one) ^ set(other))
