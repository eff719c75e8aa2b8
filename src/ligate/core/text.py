"""Text files that users write: response files, scripts and lists."""

import os

from ligate.core.errors import LinkError, printable

RESPONSE_DEPTH_LIMIT = 64
REPEAT_LIMIT, LEAST_REPEAT = 4 << 20, 256  # bytes in all, and what the shortest file counts as
FIRST_READ = 1 << 16
DYLD_PREFIXES = ("@rpath", "@loader_path", "@executable_path")  # these start paths, in options' values
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
BLANKS = " \t\r\n\f\v"


def plain_lines(contents: bytes) -> bytes:
    """Text without its byte order mark, in which each line ends in a line feed alone."""
    contents = contents.removeprefix(BYTE_ORDER_MARK)
    return contents.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in contents else contents


def decode(contents: bytes) -> str:
    """Bytes that are not UTF-8 survive a trip through `os.fsencode`."""
    return os.fsdecode(plain_lines(contents))


def read_text(path: str) -> str:
    return os.fsdecode(read_plain(path))


def read_plain(path: str) -> bytes:
    """The same, not decoded."""
    try:
        with open(path, "rb") as file:
            contents = file.read(FIRST_READ)
            if b"\0" not in contents:  # or /dev/zero would be read for ever
                contents += file.read()
    except OSError as failure:
        raise LinkError(f"cannot open {printable(path)}: {failure.strerror}") from None
    if b"\0" in contents:
        raise LinkError(f"{printable(path)}: not a text file in UTF-8")
    return plain_lines(contents)


class Repeats:
    """Thirty files that each include the next one twice stand for a billion. A limit on depth allows that."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._left = REPEAT_LIMIT

    def count(self, path: str, text: str) -> None:
        """Note a file that another has included."""
        if text in self._seen:
            self._left -= max(len(text), LEAST_REPEAT)
        self._seen.add(text)
        if self._left < 0:
            raise LinkError(f"{printable(path)}: files include each other too many times")


def expand_response_files(
    arguments: list[str], parents: tuple[str, ...] = (), repeats: Repeats | None = None
) -> list[str]:
    """Replace each `@FILE` by the arguments in that file."""
    expanded, repeats = [], repeats or Repeats()
    for argument in arguments:
        is_reference = argument.startswith("@") and argument.partition("/")[0] not in DYLD_PREFIXES
        if not is_reference or not os.path.exists(argument[1:]):
            expanded.append(argument)  # as in GNU ld, it may be a name that starts with "@"
        elif argument in parents or len(parents) >= RESPONSE_DEPTH_LIMIT:
            raise LinkError(f"{printable(argument[1:])}: response files include each other without end")
        else:
            text = read_text(argument[1:])
            if parents:
                repeats.count(argument[1:], text)
            expanded += expand_response_files(_split_words(text), (*parents, argument), repeats)
    return expanded


def _split_words(text: str) -> list[str]:
    """Split as GNU tools do: at white space, outside quotes; a backslash escapes any character."""
    if text.isascii() and not any(special in text for special in "'\"\\"):
        return text.split()
    import re

    words = re.findall(
        rf"""(?:[^{BLANKS}'"\\]+|\\.|'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)+""", text, re.DOTALL
    )
    quoting = re.compile(r"""\\(.)|'((?:[^'\\]|\\.)*)'?|"((?:[^"\\]|\\.)*)"?""", re.DOTALL)

    def unquote(match: "re.Match[str]") -> str:
        return match[1] or re.sub(r"\\(.)", r"\1", match[2] or match[3] or "", flags=re.DOTALL)

    # GCC copies the words of the user's file into one of its own, with any mark still on the first.
    mark = os.fsdecode(BYTE_ORDER_MARK)
    return [quoting.sub(unquote, word).removeprefix(mark) for word in words if word != mark]


def error_at(path: str, text: str, position: int, message: str) -> LinkError:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return LinkError(f"{printable(path)}:{line}:{column}: {message}")


def read_list(path: str) -> list[str]:
    """The lines of a file, without `#` comments, surrounding blanks and empty lines."""
    lines = (line.partition("#")[0].strip() for line in read_text(path).splitlines())
    return [line for line in lines if line]
