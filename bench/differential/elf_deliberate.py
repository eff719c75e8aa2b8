"""Where Ligate differs from an ELF peer on purpose. docs/conformance.md gives each reason under its title.

A rule looks at one fact about one name. Most hold only if the other peer agrees with Ligate on that fact.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bench.differential.elf_commands import GNU, LLD, Link, output_name
from bench.differential.outcomes import Difference, events
from bench.differential.programs import (
    ALIASES,
    COMDAT,
    COMMON,
    DUPLICATE,
    FUNCTION,
    HIDDEN,
    PROTECTED,
    WEAK,
    Module,
    Name,
    Program,
    Unit,
)

# The peer links again for these: see elf.py.
LATER_FILES = "Archives and libraries serve later files"
AS_NEEDED = "`--as-needed` decides before members are loaded"
HIDDEN_REFERENCE = "A hidden reference loads a member that comes after a library"
OPTIONS_LOAD = "`--defsym` and `--wrap` load members in their turn"
FIRST_LIBRARY = "Only the first library's variable can stand for a common symbol"
WANTED_NAME = "`-u` keeps the library that defines its symbol"
LIBRARY_LOADS = "A library's reference loads a member despite an object's weak one"
HIDDEN_NAME = "A library is kept for a name that the output hides"
OLD_CONSTRUCTORS = "`.ctors` and `.dtors` run"
STATIC_PIE = "A static PIE for i386 runs"
ABORTS = "GNU ld aborts"


@dataclass
class Case:
    difference: Difference
    name: Name
    program: Program
    links: list[Link]
    needed: list[str]  # by the executable

    @property
    def words(self) -> tuple[list[str], list[str]]:
        return (self.difference.ours or "").split(), (self.difference.theirs or "").split()

    @property
    def is_export(self) -> bool:
        return self.difference.key.endswith("exports") and all(self.words)

    @property
    def is_indirect(self) -> bool:
        return self.program.may_be_indirect(self.name)

    def common_meets_library(self) -> bool:
        return any(_common_meets_library(module, self.name) for module in self.program.modules)


def _has_common(module: Module, name: Name) -> bool:
    return any(unit.definitions[name].strength == COMMON for unit in module.units if unit.exposes(name))


def _common_meets_library(module: Module, name: Name) -> bool:
    return _has_common(module, name) and any(library.defines(name) for library in module.libraries)


def _ifunc_is_exported_as_function(case: Case) -> bool:
    ours, theirs = case.words
    return case.is_export and (ours[:2], theirs[0], ours[2:]) == (["FUNC", "0"], "IFUNC", theirs[2:])


def _function_has_one_address(case: Case) -> bool:
    ours, theirs = case.words
    if case.name.type != FUNCTION or ours[:1] != theirs[:1] or not {*ours[1:2], *theirs[1:2]} <= {"at"}:
        return False
    is_equal, is_backed = ours[1:2] == ["at"], case.difference.is_backed
    is_weak = any(case.name in unit.weak_references for unit in case.program.executable.units)
    return (is_equal and (case.is_indirect or is_backed)) or (is_weak and is_backed)


def _weak_protected_reference(case: Case) -> bool:
    units = [unit for library in case.program.libraries for unit in library.units]
    return any(
        case.name in unit.weak_references and unit.visibility.get(case.name) == PROTECTED for unit in units
    )


def _common_grows(case: Case) -> bool:
    ours, theirs = case.words
    is_size = case.is_export and (ours[0], ours[2:]) == (theirs[0], theirs[2:])
    units = [unit for library in case.program.libraries for unit in library.units if unit.exposes(case.name)]
    sizes = [unit.definitions[case.name].size for unit in units]
    return is_size and case.common_meets_library() and int(theirs[1]) < int(ours[1]) in sizes


def _ifunc_stays_one(case: Case) -> bool:
    """Ligate exports the IFUNC or its PLT entry, which has no size, and GNU ld the resolver as a function."""
    ours, theirs = case.difference.our_facts, case.difference.their_facts
    for module in case.program.modules if case.difference.peer == GNU else ():
        key = f"{case.name.text} {output_name(module)} exports"
        mine, other = ours.get(key, "").split(), theirs.get(key, "").split()
        if other[:1] != ["FUNC"] or mine[2:] != other[2:]:
            continue
        if mine[:2] == ["IFUNC", other[1]] and case.difference.is_backed:
            return True
        is_entry = mine[:2] == ["FUNC", "0"] and other[1] != "0" and case.is_indirect
        is_rival = any(library.defines(case.name) for library in module.libraries)
        if is_entry and is_rival and (case.difference.is_backed or case.difference.key == key):
            return True
    return False


def _hidden_neighbor_is_collected(case: Case) -> bool:
    module = case.program.executable
    hidden = [
        name
        for unit in module.units
        if case.name in unit.definitions
        for name in unit.definitions
        if unit.visibility.get(name) == HIDDEN
    ]
    is_missing = case.difference.key.endswith("symbol") and case.difference.ours is None
    is_shared = any(library.defines(name) for name in hidden for library in module.libraries)
    return is_missing and is_shared and "--gc-sections" in case.links[-1].options


def _wanted_name_is_imported(case: Case) -> bool:
    is_wanted = any(f"-u {case.name.text}" in link.options for link in case.links)
    is_listing = case.difference.key.endswith("imports") and None in (
        case.difference.ours,
        case.difference.theirs,
    )
    return is_wanted and is_listing and case.difference.is_backed


def _common_is_exported(case: Case) -> bool:
    ours, theirs = case.difference.our_facts, case.difference.their_facts
    for module in case.program.modules:
        exports, imports = (
            f"{case.name.text} {output_name(module)} {each}" for each in ("exports", "imports")
        )
        is_lost = exports in ours and exports not in theirs and imports not in theirs
        is_leaked = case.name in module.unexported and exports in theirs
        if (is_lost or is_leaked) and _common_meets_library(module, case.name):
            return True
    return False


def _common_meets_two_libraries(module: Module, name: Name) -> bool:
    return _has_common(module, name) and sum(library.defines(name) for library in module.libraries) > 1


def _first_library_counts(case: Case) -> bool:
    is_comparable = case.difference.is_backed or case.difference.key.endswith("exports")
    meets_two = any(_common_meets_two_libraries(module, case.name) for module in case.program.modules)
    return case.difference.peer == GNU and is_comparable and meets_two


def _commons_are_collected_together(case: Case) -> bool:
    is_extra = case.difference.key.endswith("symbol") and case.difference.theirs is None
    return is_extra and any(_has_common(module, case.name) for module in case.program.modules)


def _copy_moves_alias(case: Case) -> bool:
    ours, theirs = case.difference.our_facts, case.difference.their_facts
    keys = [f"{name.text} program exports" for name in ALIASES]
    return (
        case.name in ALIASES and all(key in ours for key in keys) and sum(key in theirs for key in keys) == 1
    )


def _unique_stays_preemptible(case: Case) -> bool:
    return case.difference.is_backed and any(
        any(unit.definitions[case.name].is_unique for unit in module.units if unit.exposes(case.name))
        and any(word.startswith(("--dynamic-list", "-Bsymbolic")) for word in link.words(LLD))
        for module, link in zip(case.program.modules, case.links, strict=True)
    )


def _is_common_in_one_library_of_two(case: Case) -> bool:
    owners = [library for library in case.program.libraries if library.defines(case.name)]
    return len(owners) > 1 and any(_has_common(library, case.name) for library in owners)


def _copy_has_first_size(case: Case) -> bool:
    ours, theirs = case.words
    is_size = case.is_export and (ours[0], ours[2:]) == (theirs[0], theirs[2:])
    return is_size and case.difference.peer == GNU and _is_common_in_one_library_of_two(case)


def _binding_is_kept(case: Case) -> bool:
    ours, theirs = case.words
    is_binding = case.is_export and (ours[:2], ours[3:]) == (theirs[:2], theirs[3:])
    gnu_differs_too = case.name in ALIASES or _is_common_in_one_library_of_two(case)
    is_binding &= case.difference.peer == LLD and (case.difference.is_backed or gnu_differs_too)
    is_moved = ours[:1] == ["OBJECT"] or case.name in case.program.wrapped
    return is_binding and is_moved and " program " in case.difference.key


def _common_preempts_weak_definition(case: Case) -> bool:
    units = [unit for library in case.program.libraries for unit in library.units if unit.exposes(case.name)]
    are_weak = all(unit.definitions[case.name].strength in (WEAK, COMDAT, COMMON) for unit in units)
    return are_weak and case.common_meets_library() and case.words[0][:1] == ["0"]


def _equated_symbol_is_kept(case: Case) -> bool:
    is_extra = case.difference.key.endswith("symbol") and case.difference.theirs is None
    return is_extra and case.name in case.program.equated.values()


def _equated_symbol_has_size(case: Case) -> bool:
    ours, theirs = case.words
    return case.is_export and case.name in case.program.equated and theirs == [ours[0], "0", *ours[2:]]


def _alias_is_listed(case: Case) -> bool:
    aspect = case.difference.key.split()[-1]
    return case.name in ALIASES and (aspect, case.difference.ours) in (
        ("imports", None),
        ("symbol", "OBJECT"),
    )


def _weak_reference_to_unneeded_library(case: Case) -> bool:
    names = {*ALIASES} if case.name in ALIASES else {case.name}
    is_weak = any(names & unit.weak_references for unit in case.program.executable.units)
    owners = [output_name(each) for each in case.program.libraries if each.defines(case.name)]
    is_ours = case.difference.is_backed or case.difference.ours == "absent"
    return is_weak and is_ours and any(owner not in case.needed for owner in owners)


def members_reason(program: Program, module: Module, members: list[Unit]) -> str:
    """Why lld may not have loaded these members, or not in this order."""
    defined = {name for unit in members for name in unit.definitions if unit.exposes(name)}
    if module.is_executable and defined & {*program.wrapped, *program.equated.values()}:
        return OPTIONS_LOAD
    weak = {name for unit in module.units for name in unit.weak_references}
    if any(library.mentions(name) for name in defined & weak for library in module.libraries):
        return LIBRARY_LOADS
    scoped = {name for unit in module.units for name in unit.visibility if name not in unit.definitions}
    is_shared = any(library.defines(name) for name in defined & scoped for library in module.libraries)
    return HIDDEN_REFERENCE if is_shared else ""


def libraries_reason(module: Module, link: Link, keeps_more: bool) -> str:
    """Why Ligate may keep more libraries under `--as-needed` than GNU ld, or else fewer."""
    for name, scope in module.scope.items():
        if not keeps_more and _common_meets_two_libraries(module, name):
            return FIRST_LIBRARY
        if keeps_more and scope == HIDDEN and sum(each.mentions(name) for each in module.libraries) > 1:
            return HIDDEN_NAME
        if (
            keeps_more
            and f"-u {name.text}" in link.options
            and any(each.defines(name) for each in module.libraries)
        ):
            return WANTED_NAME
    return ""


# A title, the one peer that differs or else "", and the test.
RULES: list[tuple[str, str, Callable[[Case], bool]]] = [
    ("An IFUNC that its module uses is exported as a function", "", _ifunc_is_exported_as_function),
    ("A function has one address", "", _function_has_one_address),
    ("A common symbol is as large as a library's variable", "", _common_grows),
    ("A common symbol yields to a library's initialized variable", LLD, Case.common_meets_library),
    ("A common symbol that a library defines too is exported as any other", GNU, _common_is_exported),
    (FIRST_LIBRARY, "", _first_library_counts),
    ("A copy moves every name of its variable", "", _copy_moves_alias),
    ("A unique symbol is always left to the loader", "", _unique_stays_preemptible),
    ("An IFUNC that a library defines too stays one", "", _ifunc_stays_one),
    (WANTED_NAME, "", _wanted_name_is_imported),
    ("A library's weak, protected reference concerns it alone", LLD, _weak_protected_reference),
    ("An object's common symbols are collected together", LLD, _commons_are_collected_together),
    ("A common symbol preempts a library's weak variable", GNU, _common_preempts_weak_definition),
    ("`--gc-sections` keeps what `--defsym` names", GNU, _equated_symbol_is_kept),
    ("`--gc-sections` drops an unused hidden definition", GNU, _hidden_neighbor_is_collected),
    ("A copy has the size of the definition that it copies", "", _copy_has_first_size),
    ("A copied or wrapped symbol keeps its binding", "", _binding_is_kept),
    ("A symbol that `--defsym` equates has the other's size", "", _equated_symbol_has_size),
    ("A variable's second name is listed only if it is used or copied", GNU, _alias_is_listed),
    ("A library that is not needed satisfies no weak reference", "", _weak_reference_to_unneeded_library),
]
TITLES = [
    LATER_FILES,
    AS_NEEDED,
    HIDDEN_REFERENCE,
    OPTIONS_LOAD,
    LIBRARY_LOADS,
    HIDDEN_NAME,
    OLD_CONSTRUCTORS,
    STATIC_PIE,
    ABORTS,
    *(title for title, _, _ in RULES),
]


def explain(difference: Difference, program: Program, links: list[Link], needed: list[str]) -> str:
    if difference.peer == GNU and re.search(
        "internal error|assertion fail|unresolvable R_|IFUNC symbol \\S+ isn.t handled",
        difference.theirs or "",
    ):
        return ABORTS if difference.is_backed else ""
    if difference.peer == GNU and (difference.theirs or "").endswith(DUPLICATE) and not program.mistake:
        return ABORTS if difference.is_backed else ""
    if difference.peer == LLD and difference.key.startswith("event") and difference.is_backed:
        ours = [event for event in events(difference.our_facts) if not re.search(r"\.[cd]tors", event)]
        return OLD_CONSTRUCTORS if ours == events(difference.their_facts) else ""
    keeps_fewer = set(needed) < set(difference.their_facts.get("program needs", "").split())
    if difference.peer == GNU and difference.is_backed and keeps_fewer:
        return libraries_reason(program.executable, links[-1], keeps_more=False)
    for name in [*program.names, *program.equated]:
        if name.text == difference.key.split()[0]:
            case = Case(difference, name, program, links, needed)
            for title, peer, applies in RULES:
                if (not peer or (peer == difference.peer and difference.is_backed)) and applies(case):
                    return title
    return ""
