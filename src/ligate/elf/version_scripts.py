"""Read version scripts and dynamic lists.

    NAME { global: exact; prefix*; extern "C++" { "ns::f(int)"; ns::*; }; local: *; } PARENT;

A script with one unnamed node only decides what is exported. A dynamic list is such a node.
"""

import os

from ligate.core.errors import LinkError, printable
from ligate.core.globs import escape, has_wildcards
from ligate.core.text import error_at, read_text
from ligate.elf.inputs import Inputs
from ligate.elf.patterns import Pattern
from ligate.elf.version_tokens import next_token, plain_names


class Node:
    def __init__(self, name: str) -> None:
        self.name = name
        self.globals: list[Pattern] = []
        self.locals: list[Pattern] = []
        self.parents: list[str] = []


class _Parser:
    def __init__(self, path: str, text: str, position: int) -> None:
        self.path, self.text = path, text
        self.ascii = text.encode("ascii", "replace")  # with the same positions
        self.bytes = memoryview(self.ascii)
        self.token = ""
        self.position = self.next_position = position
        self.advance()

    def advance(self) -> str:
        """Move on, and return the token just passed."""
        passed = self.token
        self.position, self.next_position = next_token(self.bytes, self.next_position)
        self.token = self.text[self.position : self.next_position]
        return passed

    def plain_names(self, is_cxx: bool) -> list[Pattern]:
        """Pass any run of plain or quoted names at once, for a script can have a hundred thousand."""
        names, end = plain_names(self.ascii, self.position)
        if not names:
            return []
        self.next_position = end
        self.advance()
        return [Pattern(*names, is_cxx=is_cxx, is_exact=True)]

    def error(self, message: str) -> LinkError:
        return error_at(self.path, self.text, self.position, message)

    def expect(self, token: str) -> None:
        if self.token != token:
            raise self.error(f"expected '{token}'")
        self.advance()

    def name(self) -> str:
        if self.token in ("", "{", "}", ";", ":", '"', "/"):
            raise self.error(
                "the comment or quotation has no end" if self.token in ('"', "/") else "expected a name"
            )
        return self.advance()

    def node(self, known: dict[str, Node]) -> Node:
        if known and (self.token == "{" or "" in known):
            raise self.error("an unnamed version cannot be combined with other versions")
        if self.token.strip('"') in known:
            raise self.error(f"version {printable(self.token)} is defined twice")
        node = Node("" if self.token == "{" else self.name().strip('"'))
        self.body(node)
        while self.token not in (";", "", "}"):
            if self.token.strip('"') not in known:
                raise self.error(f"expected ';', or a version defined earlier, not {printable(self.token)}")
            node.parents.append(self.name().strip('"'))
        self.expect(";")
        return node

    def body(self, node: Node) -> None:
        self.expect("{")
        patterns = node.globals
        while self.token != "}":
            if run := self.plain_names(is_cxx=False):
                patterns += run
                continue
            word = self.name()
            if word in ("global", "local") and self.token == ":":
                self.advance()
                patterns = node.globals if word == "global" else node.locals
                continue
            if word == "extern" and self.token.startswith('"'):
                patterns += self.language_block()
            else:
                patterns.append(_pattern(word, is_cxx=False))
            self.end_of_entry()
        self.advance()

    def language_block(self, is_nested: bool = False) -> list[Pattern]:
        language = self.token.strip('"').upper()
        if language not in ("C", "C++"):
            raise self.error(f"unknown language {printable(self.token)}")
        self.advance()
        self.expect("{")
        patterns = []
        while self.token != "}":
            if run := self.plain_names(is_cxx=language == "C++"):
                patterns += run
                continue
            word = self.name()
            if word == "extern" and self.token.startswith('"') and not is_nested:
                patterns += self.language_block(is_nested=True)
            else:
                patterns.append(_pattern(word, is_cxx=language == "C++"))
            self.end_of_entry()
        self.advance()
        return patterns

    def end_of_entry(self) -> None:
        if self.token != "}":
            self.expect(";")


def _pattern(word: str, is_cxx: bool) -> Pattern:
    text = os.fsencode(word.strip('"'))
    if word.startswith('"'):
        return Pattern(escape(text), is_cxx=is_cxx, is_exact=True)
    return Pattern(text, is_cxx=is_cxx, is_exact=not has_wildcards(text))


def read_version_nodes(inputs: Inputs) -> list[Node]:
    """From the version scripts, and from the VERSION commands of linker scripts."""
    sources = [(_Parser(path, read_text(path), 0), "") for path in inputs.settings.version_scripts]
    sources += [(_Parser(each.path, each.text, each.position), "}") for each in inputs.script.version_blocks]
    nodes: dict[str, Node] = {}
    for parser, end in sources:
        while parser.token != end:
            node = parser.node(nodes)
            nodes[node.name] = node
    return list(nodes.values())


def read_dynamic_list(path: str, text: str) -> list[Pattern]:
    parser = _Parser(path, text, 0)
    node = Node("")
    while parser.token:
        parser.body(node)
        if node.locals:
            raise parser.error("a dynamic list has no local symbols")
        parser.expect(";")
    return node.globals
