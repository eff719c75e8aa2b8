"""Read the link's scripts.

Nearly every link reads a script that stands in for a library, such as `libc.so`. Its few commands are
known here; the rest of the language is imported when a script first uses it.
"""

from ligate.core.text import Repeats
from ligate.elf.options.inputs import Request
from ligate.elf.script.lexer import Lexer
from ligate.elf.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.inputs import Inputs
    from ligate.elf.script.commands import CommandReader
    from ligate.elf.script.syntax import Commands

    Named = list[tuple[list[Request], tuple[str, ...]]]  # inputs, and the scripts that led to them


class Source:
    """A script that is being read."""

    def __init__(self, request: Request, paths: tuple[str, ...], named: "Named") -> None:
        self.request = request  # for the outermost script
        self.paths = paths  # the scripts that led to it, and its own
        self.named = named  # where its INPUT and GROUP commands go


class Script:
    """What all the link's scripts say."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.version_blocks: list[Lexer] = []  # each is at the text inside a VERSION command's braces
        self.repeats = Repeats()
        self._reader: CommandReader | None = None
        self._read_ahead: dict[Request, Named] = {}

    @property
    def commands(self) -> "Commands | None":
        """All that goes beyond naming inputs, if there is any."""
        return self._reader.commands if self._reader else None

    @property
    def wanted_symbols(self) -> list[str]:
        """They load archive members, and survive garbage collection."""
        return self.commands.wanted_symbols() if self.commands else []

    @property
    def defined_symbols(self) -> list[str]:
        return self.commands.defined_symbols() if self.commands else []

    def read_options(self, inputs: "Inputs") -> None:
        """Read --defsym and -T before any input, since their target and search paths apply to all."""
        settings = self.settings
        if settings.default_script and not any(request.is_script for request in settings.requests):
            settings.requests.append(Request(settings.default_script, False, settings.state, True))
        for text in settings.symbol_definitions:
            self._full_reader(inputs).read_definition(text)
        for request in [each for each in settings.requests if each.is_script]:
            lexer = self._full_reader(inputs).open(request.name, ())
            named = self._read_ahead[request] = []
            self.read_commands(lexer, Source(request, (lexer.path,), named), inputs)

    def read(
        self, path: str, text: str, request: Request, inputs: "Inputs", parents: tuple[str, ...]
    ) -> None:
        """Read a script at its place among the inputs, and open those that it names."""
        named = self._read_ahead.get(request)
        if named is None:
            named = []
            if parents:
                self.repeats.count(path, text)
            self.read_commands(Lexer(path, text), Source(request, (*parents, path), named), inputs)
        for requests, scripts in named:
            inputs.add_requests(requests, scripts)

    def read_commands(self, lexer: Lexer, source: Source, inputs: "Inputs") -> None:
        while not lexer.at_end():
            if lexer.take(";"):
                continue
            if lexer.take_keyword("INPUT", "GROUP"):
                source.named.append((read_requests(lexer, source.request), source.paths))
            elif lexer.take_keyword("SEARCH_DIR"):
                inputs.paths.add_script_folders(lexer.words())
            elif lexer.take_keyword("OUTPUT_ARCH") or (
                not source.request.is_script and lexer.take_keyword("OUTPUT_FORMAT")
            ):
                lexer.words()
            else:
                self._full_reader(inputs).read_command(lexer, source)

    def _full_reader(self, inputs: "Inputs") -> "CommandReader":
        if not self._reader:
            from ligate.elf.script.commands import CommandReader

            self._reader = CommandReader(self, inputs)
        return self._reader


def read_requests(lexer: Lexer, script: Request) -> list[Request]:
    requests = []
    lexer.expect("(")
    states = [script.state]
    while states:
        if lexer.take(")"):
            states.pop()
        elif not lexer.take(","):
            name = lexer.word(wanted="a file or ')'")
            if name == "AS_NEEDED":
                lexer.expect("(")
                states.append(script.state.changed("as_needed", True))
            else:
                requests.append(Request(name.removeprefix("-l"), name.startswith("-l"), states[-1]))
    return requests
