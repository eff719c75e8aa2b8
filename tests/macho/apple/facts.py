"""An image as lists of facts that do not depend on its layout, so that two linkers' can be compared."""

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
    return [words(stab.kind, stab.name) for stab in image.stabs]


def fixups(image):
    for address, fixup in image.fixups.items():
        section = image.section_at(address)
        place = section.name if section.type in SLOT_TYPES else image.describe(address)
        yield words(place, "->", image.target(address), "lazily" * fixup.lazy)


def startup(image):
    return [words(index, name) for index, name in enumerate(image.initializers, 1)]


def function_starts(image):
    return set(map(image.describe, image.function_starts))


def unwinding(image):
    code = {name for name, each in image.sections.items() if "PURE_INSTRUCTIONS" in each.attributes}
    for symbol in image.symbol_table:
        if symbol.kind == "section" and symbol.section in code and not symbol.name.startswith("__mh_"):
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


ASPECTS = (header, commands, dependents, sections, exports, imports, symbols, debug_map)
ASPECTS += (fixups, startup, function_starts, unwinding)


def facts(aspect, image):
    return (f"{aspect.__name__}: {fact}" for fact in aspect(image))
