"""Where Ligate's output differs from ld64's on purpose. docs/macho-conformance.md gives each reason.

A difference in whether a link succeeds, or one that takes a special input to show, is instead a test marked
`differs_in("ld64")`.
"""

import re
from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Difference:
    title: str  # As in the docs.
    ld64_options: tuple = ()  # These make ld64 do as Ligate does.
    ignored: str = ""  # A pattern that is cut from both linkers' facts.
    only_ld64: str = ""  # Patterns for facts that one linker alone may have.
    only_ligate: str = ""
    tests: tuple = ()  # These pass with both linkers, but their outputs are not compared.


# A pattern is searched for in "aspect: fact", as facts.py makes them.
DIFFERENCES = (
    Difference(
        "Objective-C metadata is not rewritten",
        ld64_options=("-no_objc_relative_method_lists", "-no_objc_category_merging"),
    ),
    Difference("Optimization hints are not applied", ld64_options=("-ignore_optimization_hints",)),
    Difference("Every name of a live atom survives"),  # See views.py, for this one and the next three.
    Difference("Names keep their `.llvm.` suffix"),
    Difference("A weak copy that lost imports nothing"),
    Difference("More functions are deduplicated"),
    Difference(
        "The debug map is fuller",
        only_ligate="^debug_map: ",
        tests=("test_hidden_variable_has_its_address_in_the_map_when_its_symbol_is_stripped",),
    ),
    Difference("`__eh_frame` keeps its type", ignored=r"(?<=__eh_frame) S_.*"),
    Difference("Initializers keep their order with chains too", ignored=r"(?<=^startup:) offset \d+"),
    Difference("Branch islands have no names", only_ld64=r"^(symbols|function_starts): .*\.island\b"),
    Difference(
        "Nothing is kept for lazy binding that does not happen",
        only_ld64=r"\bdyld_stub_binder\b|__dyld_private|__TEXT,__stub_helper|__DATA,__nl_symbol_ptr"
        r"|^sections: __DATA(,__data|_CONST,__got) |^commands: __DATA_CONST ",  # If they hold nothing else.
        only_ligate="^symbols: __dyld_private",
    ),
    Difference("No GOT slot for a relaxed load", only_ld64=r"^fixups: \w+,__got -> (?!weak )\S+$"),
    Difference(
        "Marks that only a linker reads",
        ignored=r" (was hidden|local)\b( cold)?( weak)?"
        r"| (NO_DEAD_STRIP|alt entry|cold)\b| (NORELOC|\(none\))$",
    ),
    Difference(
        "A hidden header has no symbol",
        only_ld64=r"^symbols: __mh_execute_header( referenced dynamically)?$",
    ),
    Difference("No address-significance table", only_ld64="__llvm_addrsig"),
    Difference("No encryption command", only_ld64="LC_ENCRYPTION_INFO_64"),
    Difference(
        "There is always a `__text`",
        ignored=r"(?<=^symbols: __mh_execute_header) \S+",
        only_ligate="^sections: __TEXT,__text ",
    ),
    Difference(
        "LTO can drop an overriding definition", tests=("test_strong_definition_beats_a_weak_one_in_bitcode",)
    ),
    Difference(
        "A redirected library keeps its place", tests=("test_libraries_can_send_names_to_each_other",)
    ),
    Difference(
        "Unwind records keep their addresses", tests=("test_one_atom_can_have_several_records_in_any_order",)
    ),
    Difference(
        "Aliases survive `-r`",
        tests=("test_alias_of_a_definition_is_one_and_any_other_waits_for_the_final_link",),
    ),
    Difference(
        "`-dead_strip` drops every dead weak copy",
        only_ld64=r"^\w+: __ZN4llvm16DWARFTypePrinter\S*(needsParens|decomposeConst)",
    ),
    Difference(
        "A hidden symbol is never exported",
        ignored="^(exports|symbols): ___crashreporter_info__ .*",
    ),
    Difference("FDEs are not made compact", tests=("test_threads_and_hash_seed_do_not_change_the_output",)),
    Difference("Selector stubs are functions", only_ligate=r"^function_starts: _objc_msgSend\$"),
)
LD64_OPTIONS = [option for difference in DIFFERENCES for option in difference.ld64_options]
UNCOMPARED_TESTS = {test for difference in DIFFERENCES for test in difference.tests}


def _any_of(field):
    return re.compile("|".join(pattern for each in DIFFERENCES if (pattern := getattr(each, field))))


IGNORED, ONLY_LD64, ONLY_LIGATE = map(_any_of, ("ignored", "only_ld64", "only_ligate"))


def unexplained(ours, theirs):
    """Of two lists of facts, those that only Ligate has and those that only ld64 has, but for the above."""
    ours, theirs = Counter(ours), Counter(theirs)
    ours, theirs = (
        Counter(IGNORED.sub("", fact) for fact in extra.elements())
        for extra in (ours - theirs, theirs - ours)
    )
    return (
        [fact for fact in ours - theirs if fact and not ONLY_LIGATE.search(fact)],
        [fact for fact in theirs - ours if fact and not ONLY_LD64.search(fact)],
    )
