"""Parse the commands that stand at the top level of a script."""

import os

from ligate.core.errors import LinkError, printable
from ligate.core.text import read_text
from ligate.elf.arch import TARGETS
from ligate.elf.options.inputs import Request
from ligate.elf.script.descriptions import SectionsReader, read_constant
from ligate.elf.script.expressions import (
    read_computation,
    read_expression,
    read_parenthesized,
)
from ligate.elf.script.lexer import Lexer
from ligate.elf.script.parser import Script, Source
from ligate.elf.script.syntax import (
    Assignment,
    Commands,
    CrossReferenceBan,
    Expression,
    InputRule,
    Insertion,
    Region,
    SegmentDescription,
    Statement,
    walk,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ligate.elf.inputs import Inputs

INCLUDE_DEPTH_LIMIT = 16
MORE_SEGMENT_TYPES = {"PT_GNU_SFRAME": 0x6474E554}


class CommandReader:
    def __init__(self, script: Script, inputs: "Inputs") -> None:
        self.script, self.inputs, self.settings = script, inputs, inputs.settings
        self.commands = Commands()
        self._given = set(vars(self.settings))  # the command line has the last word on these
        self._sections = SectionsReader(self._block, self.commands.bans)
        self._include_depth = 0
        self._handlers: dict[str, Callable[[Lexer, Source], object]] = {
            "SECTIONS": self._read_sections,
            "OVERWRITE_SECTIONS": self._read_overwrites,
            "MEMORY": self._read_memory,
            "REGION_ALIAS": self._read_alias,
            "PHDRS": self._read_segments,
            "INCLUDE": self._read_include,
            "VERSION": self._skip_versions,
            "OUTPUT_FORMAT": self._read_format,
            "TARGET": self._read_input_format,
            "STARTUP": self._read_startup,
            "LD_FEATURE": self._read_feature,
            "NOCROSSREFS": lambda lexer, _: self._read_ban(lexer, None),
            "NOCROSSREFS_TO": lambda lexer, _: self._read_ban(lexer, 1),
            "ENTRY": lambda lexer, _: self._suggest("entry", lexer.argument()),
            "OUTPUT": lambda lexer, _: self._suggest("output", lexer.argument()),
            "EXTERN": lambda lexer, _: self.commands.externs.extend(lexer.words()),
            "FORCE_GROUP_ALLOCATION": lambda *_: self._suggest("keeps_groups", False),
            "FORCE_COMMON_ALLOCATION": lambda *_: self._suggest("define_commons", True),
        }

    def open(self, name: str, parents: tuple[str, ...]) -> Lexer:
        path = self.inputs.paths.find_script(name, parents)
        text = read_text(path)
        if parents:
            self.inputs.opened_paths.append(path)
            self.script.repeats.count(path, text)
        return Lexer(path, text)

    def read_definition(self, text: str) -> None:
        """Read the argument of --defsym, whose symbol may hold any character."""
        name = text.partition("=")[0]
        lexer = Lexer("--defsym", text, len(name) + 1)
        assignment = Assignment(lexer.place(), name.strip().strip('"'), read_expression(lexer))
        if not lexer.at_end():
            raise lexer.unexpected("an operator")
        self.commands.statements.append(assignment)

    def read_command(self, lexer: Lexer, source: Source) -> None:
        if keyword := lexer.take_keyword(*self._handlers):
            self._handlers[keyword](lexer, source)
        elif computation := read_computation(lexer):
            self.commands.statements.append(computation)
        elif lexer.take_keyword("INSERT"):
            raise lexer.error("INSERT must follow a SECTIONS command")
        elif source.request.is_script:
            raise lexer.unexpected("a linker script command")
        else:
            from ligate.elf.mistakes import text_note

            name, note = printable(lexer.word()[:40]), text_note(lexer.path, lexer.text)
            raise lexer.error(f"not an object file, and '{name}' is no linker script command{note}")

    def _suggest(self, field: str, value: object) -> None:
        if field not in self._given:
            setattr(self.settings, field, value)

    def _block(self, lexer: Lexer) -> "Iterator[Lexer]":
        """Stop at each item between braces, and at those of the files included there."""
        lexer.expect("{")
        while not lexer.take("}"):
            if lexer.at_end():
                raise lexer.unexpected("'}'")
            yield from self._items(lexer)

    def _items(self, lexer: Lexer) -> "Iterator[Lexer]":
        if lexer.take_keyword("INCLUDE"):
            included = self._enter(lexer)
            while not included.at_end():
                yield from self._items(included)
            self._include_depth -= 1
        elif not lexer.take(";") and not lexer.take(","):
            yield lexer

    def _enter(self, lexer: Lexer) -> Lexer:
        name = lexer.word(wanted="a file")
        self._include_depth += 1
        if self._include_depth > INCLUDE_DEPTH_LIMIT:
            raise lexer.error("linker scripts include each other without end")
        try:
            return self.open(name, (lexer.path,))
        except LinkError as error:
            raise lexer.error(str(error)) from None

    def _read_include(self, lexer: Lexer, source: Source) -> None:
        included = self._enter(lexer)
        inner = Source(source.request, (*source.paths, included.path), source.named)
        self.script.read_commands(included, inner, self.inputs)
        self._include_depth -= 1

    def _read_sections(self, outer: Lexer, source: Source) -> None:
        place = outer.place()
        body: list[Statement] = []
        for lexer in self._block(outer):
            if lexer.take_keyword("ENTRY"):
                self._suggest("entry", lexer.argument())
            else:
                body += self._sections.read_statement(lexer)
        self._load_named_files(body, source)
        while outer.take(";"):
            pass
        if outer.take_keyword("INSERT"):
            side = outer.take_keyword("AFTER", "BEFORE")
            if not side:
                raise outer.unexpected("AFTER or BEFORE")
            place = outer.place()
            body = [Insertion(place, body, os.fsencode(outer.word()), side == "AFTER")]
        elif source.request.is_script:
            self.commands.replaces_layout = True
        else:  # a script among the inputs adds to the layout
            body = [Insertion(place, body, b"", True)]
        self.commands.statements += body

    def _load_named_files(self, body: list[Statement], source: Source) -> None:
        """A rule that names a file outright makes it an input, unless it is one already."""
        names = [os.fsdecode(each.file.name) for each in walk(body) if isinstance(each, InputRule)]
        if names := [name for name in dict.fromkeys(names) if os.path.isfile(name)]:
            requests = [*self.settings.requests, *(each for named, _ in source.named for each in named)]
            known = {os.path.basename(each.name) for each in requests}
            known |= {f"lib{each.name}.a" for each in requests if each.is_library}
            new = [name for name in names if os.path.basename(name) not in known]
            source.named.append(([Request(name, False, source.request.state) for name in new], ()))

    def _read_overwrites(self, outer: Lexer, _: Source) -> None:
        self.commands.overwrites += map(self._sections.read_description, self._block(outer))

    def _read_memory(self, outer: Lexer, _: Source) -> None:
        for lexer in self._block(outer):
            place, name = lexer.place(), lexer.word(":", "a memory region or '}'")
            attributes = "".join(lexer.words()).lower().replace("l", "i") if lexer.sees("(") else ""
            if attributes.strip("rwxai!"):
                raise place.error("a memory region's attributes are r, w, x, a, i, l and !")
            lexer.expect(":")
            origin = _read_field(lexer, "ORIGIN", "org", "o")
            lexer.take(",")
            region = Region(place, name, origin, _read_field(lexer, "LENGTH", "len", "l"))
            parts = attributes.split("!")
            region.accepts, region.refuses = "".join(parts[::2]), "".join(parts[1::2])
            if self.commands.regions.setdefault(name, region) is not region:
                raise place.error(f"the memory region {printable(name)} is defined twice")
            self.commands.statements.append(region)

    def _read_alias(self, lexer: Lexer, _: Source) -> None:
        place, names, regions = lexer.place(), lexer.words(), self.commands.regions
        if len(names) != 2:
            raise place.error("expected a new name and a memory region")
        if names[1] not in regions:
            raise place.error(f"there is no memory region {printable(names[1])}")
        if names[0] in regions:
            raise place.error(f"the memory region {printable(names[0])} is defined twice")
        regions[names[0]] = regions[names[1]]

    def _read_segments(self, outer: Lexer, _: Source) -> None:
        segments = self.commands.segments = self.commands.segments or []
        for lexer in self._block(outer):
            place, name = lexer.place(), lexer.word(wanted="a program header or '}'")
            segment = SegmentDescription(place, name, read_constant(lexer, "PT_", MORE_SEGMENT_TYPES))
            while not lexer.take(";"):
                if lexer.take_keyword("FILEHDR"):
                    segment.has_file_header = True
                elif lexer.take_keyword("PHDRS"):
                    segment.has_program_headers = True
                elif lexer.take_keyword("AT"):
                    segment.load_address = read_parenthesized(lexer)
                elif lexer.take_keyword("FLAGS"):
                    segment.flags = read_parenthesized(lexer)
                else:
                    raise lexer.unexpected("';'")
            segments.append(segment)

    def _skip_versions(self, lexer: Lexer, _: Source) -> None:
        lexer.expect("{")
        self.script.version_blocks.append(Lexer(lexer.path, lexer.text, lexer.position))
        depth = 1
        while depth:
            if lexer.take("{"):
                depth += 1
            elif lexer.take("}"):
                depth -= 1
            elif not any(map(lexer.take, "(),;")):
                lexer.word(wanted="'}'")

    def _read_format(self, lexer: Lexer, _: Source) -> None:
        place, names = lexer.place(), lexer.words()
        if len(names) not in (1, 3):
            raise place.error("expected one format, or three")
        targets = {target.format: target for target in TARGETS}
        if names[0] == "binary":
            self._suggest("output_format", "binary")
        elif names[0] in targets:
            self.inputs.choose_target(targets[names[0]])
        else:
            known = ", ".join([*targets, "binary"])
            raise place.error(f"the format {printable(names[0])} is not supported: the formats are {known}")

    def _read_input_format(self, lexer: Lexer, _: Source) -> None:
        place = lexer.place()
        if not lexer.argument().startswith("elf"):
            raise place.error("TARGET supports only ELF formats: name other inputs after -b binary")

    def _read_startup(self, lexer: Lexer, source: Source) -> None:
        if not source.request.is_script:
            raise lexer.error("STARTUP needs a script that -T names")
        self.settings.requests.insert(0, Request(lexer.argument(), False, source.request.state))

    def _read_feature(self, lexer: Lexer, _: Source) -> None:
        place = lexer.place()
        if lexer.argument().upper() != "SANE_EXPR":
            raise place.error('the only feature is "SANE_EXPR"')
        self.commands.numbers_are_plain = True

    def _read_ban(self, lexer: Lexer, target_count: int | None) -> None:
        place, names = lexer.place(), list(map(os.fsencode, lexer.words()))
        self.commands.bans.append(CrossReferenceBan(place, names, names[:target_count]))


def _read_field(lexer: Lexer, *spellings: str) -> Expression:
    if not lexer.take_keyword(*spellings):
        raise lexer.unexpected(spellings[0])
    lexer.expect("=")
    return read_expression(lexer)
