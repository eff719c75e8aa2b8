"""An image as lists of facts that do not depend on its layout, so that two linkers' can be compared."""

from bisect import bisect
from itertools import pairwise

BRANCH, ADRP = 0x14000000, 0x90000000
ADD, LDR = 0x244, 0x3E5  # The top ten bits, with a 64-bit register and an immediate.
BRANCH_RANGE = 128 << 20  # Beyond it the calls go through islands.
SLOT_TYPES = ("S_NON_LAZY_SYMBOL_POINTERS", "S_LAZY_SYMBOL_POINTERS", "S_THREAD_LOCAL_VARIABLE_POINTERS")
DWARF_MODES = {"X86_64": 4, "ARM64": 3}
IDENTIFYING_FIELDS = ("name", "path", "umbrella", "client", "current version", "compatibility version")
IDENTIFYING_FIELDS += ("platform", "minos", "sdk", "stacksize")


def words(*parts):
    return " ".join(
        " ".join(sorted(part)) if isinstance(part, frozenset) else str(part) for part in parts if part
    )


def header(image):
    return [image.header.filetype, image.header.cpu, image.header.subtype, *image.header.flags]


def commands(image):
    for command in image.load_commands:
        if command["cmd"] == "LC_SEGMENT_64":
            yield words(*(command[field] for field in ("segname", "maxprot", "initprot", "flags")))
        else:
            yield words(command["cmd"], *map(command.get, IDENTIFYING_FIELDS))
        if command["cmd"] == "LC_MAIN":
            yield f"entry {image.describe(image.base + command['entryoff'])}"


def dependents(image):
    return [words(ordinal, each.kind, each.path) for ordinal, each in enumerate(image.dependents, 1)]


def sections(image):
    return [words(each.name, each.type, each.attributes) for each in image.sections.values()]


def exports(image):
    for name, export in image.exports.items():
        relative = not export.source and "absolute" not in export.flags
        yield words(
            name,
            export.flags,
            "at",
            image.describe(export.address) if relative else export.source or export.address,
        )


def imports(image):
    return [words(name, "from", each.library, each.flags) for name, each in image.undefined.items()]


def symbols(image):
    defined = (each for each in image.symbol_table if each.kind in ("section", "absolute", "indirect"))
    return [words(each.name, each.section or each.kind, each.scope, each.flags) for each in defined]


def debug_map(image):
    return [words(stab.kind, stab.name) for stab in image.stabs if stab.name]


def fixups(image):
    for address, fixup in image.fixups.items():
        section = image.section_at(address)
        place = section.name if section.type in SLOT_TYPES else image.describe(address)
        yield words(place, "->", image.target(address), "lazily" * fixup.lazy)


def startup(image):
    kind = "offset" if "__TEXT,__init_offsets" in image.sections else "pointer"
    return [words(kind, index, name) for index, name in enumerate(image.initializers, 1)]


def function_starts(image):
    return set(map(image.describe, image.function_starts))


def unwinding(image):
    executable = {name for name, each in image.sections.items() if "PURE_INSTRUCTIONS" in each.attributes}
    for symbol in image.symbol_table:
        if symbol.kind == "section" and symbol.section in executable and not symbol.name.startswith("__mh_"):
            row = image.unwind(symbol.address)
            if row and row.encoding >> 24 & 0xF == DWARF_MODES[image.header.cpu]:
                yield words(
                    symbol.name,
                    "by the description of",
                    image.frame_descriptions.get(row.encoding & 0xFFFFFF),
                )
            elif row and row.encoding:
                personality = row.personality and image.target(row.personality)
                yield words(
                    symbol.name, f"{row.encoding:#010x}", personality, row.lsda and image.describe(row.lsda)
                )


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def code(image):
    """What arm64 functions call, and address with adjacent instructions. It stands in for running them."""
    text = image.sections.get("__TEXT,__text")
    if image.header.cpu != "ARM64" or not text or text.size >= BRANCH_RANGE:
        return ()
    found, starts = set(), image.function_starts
    instructions = memoryview(image.contents(text.name)[: text.size & ~3]).cast("I")
    for index, (word, following) in enumerate(pairwise(instructions)):
        if word & 0x7C000000 == BRANCH:
            place = text.address + 4 * index
            target = place + 4 * signed(word & 0x3FFFFFF, 26)
            if bisect(starts, target) != bisect(starts, place):
                found.add((bisect(starts, place), image.describe(target)))
        elif word & 0x9F000000 == ADRP and following >> 5 & 31 == word & 31 and following >> 22 in (ADD, LDR):
            place = text.address + 4 * index
            page = (place >> 12) + signed((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21) << 12
            target = page + (following >> 10 & 0xFFF) * (8 if following >> 22 == LDR else 1)
            section = image.section_at(target)
            through_slot = section and section.type in SLOT_TYPES and target in image.fixups
            found.add((bisect(starts, place), (image.target if through_slot else image.describe)(target)))
    return {f"{image.describe(starts[function - 1])} uses {target}" for function, target in found if function}


ASPECTS = (header, commands, dependents, sections, exports, imports, symbols, debug_map)
ASPECTS += (fixups, startup, function_starts, unwinding, code)


def facts(aspect, image):
    return (f"{aspect.__name__}: {fact}" for fact in aspect(image))
