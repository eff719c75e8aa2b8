"""Read the linker scripts that stand in for libraries, such as `libc.so`."""

from ligate.core.errors import printable
from ligate.elf.script.lexer import Lexer
from ligate.elf.settings import InputState, Request


class Script:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.library_paths: list[str] = []
        self.format = ""


def parse_script(path: str, text: str, state: InputState) -> Script:
    lexer = Lexer(path, text)
    script = Script()
    while not lexer.at_end():
        if lexer.take(";"):
            continue
        command = lexer.word()
        if command in ("INPUT", "GROUP"):
            script.requests += _requests(lexer, state)
        elif command == "SEARCH_DIR":
            script.library_paths += _words(lexer)
        elif command == "OUTPUT_FORMAT":
            script.format = next(iter(_words(lexer)), "")
        elif command == "OUTPUT_ARCH":
            _words(lexer)
        else:
            raise lexer.error(
                f"not an object file, and '{printable(command[:40])}' is no linker script command"
            )
    return script


def _words(lexer: Lexer) -> list[str]:
    lexer.expect("(")
    words = []
    while not lexer.take(")"):
        words.append(lexer.word())
        lexer.take(",")
    return words


def _requests(lexer: Lexer, state: InputState) -> list[Request]:
    requests = []
    lexer.expect("(")
    states = [state]
    while states:
        if lexer.take(")"):
            states.pop()
        elif not lexer.take(","):
            name = lexer.word()
            if name == "AS_NEEDED":
                lexer.expect("(")
                states.append(state.changed("as_needed", True))
            else:
                requests.append(Request(name.removeprefix("-l"), name.startswith("-l"), states[-1]))
    return requests
