"""Cut a linker script into words.

What ends a word depends on where it stands: `*crt?.o` is one word among input sections, and four in an
expression. So there is no list of tokens, and the parser asks for the kind of word that it expects.
"""

from ligate.core.errors import LinkError, printable
from ligate.core.text import error_at

PUNCTUATION = '(){},;"'


class Place:
    """A position in a script, for errors that are found later."""

    def __init__(self, path: str, text: str, position: int) -> None:
        self.path, self.text, self.position = path, text, position

    def error(self, message: str) -> LinkError:
        return error_at(self.path, self.text, self.position, message)


class Lexer:
    def __init__(self, path: str, text: str, position: int = 0) -> None:
        self.path, self.text = path, text
        self.position = self.word_start = position

    def place(self) -> Place:
        """Where the next word starts."""
        self._skip_blanks()
        return Place(self.path, self.text, self.position)

    def error(self, message: str) -> LinkError:
        """An error at the word read last."""
        return error_at(self.path, self.text, self.word_start, message)

    def unexpected(self, wanted: str) -> LinkError:
        if self.at_end():
            return self.error(f"expected {wanted}, but the script ends")
        found = self.text[self.position : self._end_of_word(PUNCTUATION)] or self.text[self.position]
        return self.error(f"expected {wanted}, not '{printable(found[:40])}'")

    def at_end(self) -> bool:
        self._skip_blanks()
        return self.position == len(self.text)

    def sees(self, punctuation: str) -> bool:
        self._skip_blanks()
        return self.text.startswith(punctuation, self.position)

    def take(self, punctuation: str) -> bool:
        """Move past `punctuation` if it comes next."""
        found = self.sees(punctuation)
        self.position += len(punctuation) * found
        return found

    def expect(self, punctuation: str) -> None:
        if not self.take(punctuation):
            raise self.unexpected(f"'{punctuation}'")

    def word(self, stops: str = "", wanted: str = "a name") -> str:
        """The next name or pattern, without any quotes around it. It also ends at any of `stops`."""
        text = self.text
        if self.take('"'):
            end = text.find('"', self.position)
            if end < 0:
                raise self.error("the quotation has no end")
            self.position = end + 1
            return text[self.word_start + 1 : end]
        end = self._end_of_word(PUNCTUATION + stops)
        if end == self.position:
            raise self.unexpected(wanted)
        self.position = end
        return text[self.word_start : end]

    def peek(self) -> str:
        """The symbol, number or keyword that comes next, if any does."""
        self._skip_blanks()
        text, end = self.text, self.position
        while end < len(text) and (text[end].isalnum() or text[end] in "_.$"):
            end += 1
        return text[self.position : end]

    def take_keyword(self, *keywords: str) -> str:
        """Move past the next word and return it, if it is one of these."""
        word = self.peek()
        if word not in keywords:
            return ""
        self.position += len(word)
        return word

    def symbol(self, wanted: str = "a symbol") -> str:
        if self.sees('"'):
            return self.word()
        if not (name := self.peek()):
            raise self.unexpected(wanted)
        self.position += len(name)
        return name

    def words(self) -> list[str]:
        """A list in parentheses, with or without commas."""
        self.expect("(")
        words = []
        while not self.take(")"):
            words.append(self.word(wanted="a name or ')'"))
            self.take(",")
        return words

    def argument(self) -> str:
        """One word in parentheses."""
        self.expect("(")
        word = self.word()
        self.expect(")")
        return word

    def _end_of_word(self, stops: str) -> int:
        text, end = self.text, self.position
        while end < len(text) and text[end] not in stops and not text[end].isspace():
            if text.startswith(("/* ", "/**"), end):  # elsewhere, it is a folder's files
                break
            end += 1
        return end

    def _skip_blanks(self) -> None:
        text = self.text
        while True:
            while self.position < len(text) and text[self.position].isspace():
                self.position += 1
            self.word_start = self.position
            if text.startswith("/*", self.position):
                end = text.find("*/", self.position + 2)
                if end < 0:
                    raise self.error("the comment has no end")
                self.position = end + 2
            elif text.startswith("#", self.position):
                self.position = text.find("\n", self.position) + 1 or len(text)
            else:
                return
