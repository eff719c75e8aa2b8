"""Read the linker scripts that stand in for libraries, such as `libc.so`."""

from ligate.core.errors import printable
from ligate.elf.options.inputs import Request
from ligate.elf.script.lexer import Lexer
from ligate.elf.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.inputs import Inputs


class Script:
    """What all the link's scripts say."""

    def __init__(self, settings: Settings) -> None:
        self.wanted_symbols: list[str] = []  # they load archive members, and survive garbage collection
        self.defined_symbols: list[str] = []
        self.version_blocks: list[Lexer] = []  # each is at the text inside a VERSION command's braces

    def read(
        self, path: str, text: str, request: Request, inputs: "Inputs", parents: tuple[str, ...]
    ) -> None:
        lexer = Lexer(path, text)
        while not lexer.at_end():
            if lexer.take(";"):
                continue
            command = lexer.word()
            if command in ("INPUT", "GROUP"):
                inputs.add_requests(_requests(lexer, request), (*parents, path))
            elif command == "SEARCH_DIR":
                inputs.add_search_paths(_words(lexer))
            elif command in ("OUTPUT_FORMAT", "OUTPUT_ARCH"):
                _words(lexer)
            else:
                name = printable(command[:40])
                raise lexer.error(f"not an object file, and '{name}' is no linker script command")


def _words(lexer: Lexer) -> list[str]:
    lexer.expect("(")
    words = []
    while not lexer.take(")"):
        words.append(lexer.word())
        lexer.take(",")
    return words


def _requests(lexer: Lexer, script: Request) -> list[Request]:
    requests = []
    lexer.expect("(")
    states = [script.state]
    while states:
        if lexer.take(")"):
            states.pop()
        elif not lexer.take(","):
            name = lexer.word()
            if name == "AS_NEEDED":
                lexer.expect("(")
                states.append(script.state.changed("as_needed", True))
            else:
                requests.append(Request(name.removeprefix("-l"), name.startswith("-l"), states[-1]))
    return requests
