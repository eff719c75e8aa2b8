"""Cut a linker script into words."""

from ligate.core.errors import LinkError, printable

PUNCTUATION = "(){},;"


class Lexer:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.position = 0
        self.word_start = 0

    def error(self, message: str) -> LinkError:
        """An error at the word read last."""
        line = self.text.count("\n", 0, self.word_start) + 1
        column = self.word_start - self.text.rfind("\n", 0, self.word_start)
        return LinkError(f"{printable(self.path)}:{line}:{column}: {message}")

    def at_end(self) -> bool:
        self._skip_blanks()
        return self.position == len(self.text)

    def take(self, punctuation: str) -> bool:
        """Move past `punctuation` if it comes next."""
        self._skip_blanks()
        found = self.text.startswith(punctuation, self.position)
        self.position += len(punctuation) * found
        return found

    def expect(self, punctuation: str) -> None:
        if not self.take(punctuation):
            raise self.error(f"expected '{punctuation}'")

    def word(self) -> str:
        """The next name, without any quotes around it."""
        text = self.text
        if self.take('"'):
            end = text.find('"', self.position)
            if end < 0:
                raise self.error("the quotation has no end")
            self.position = end + 1
            return text[self.word_start + 1 : end]
        end = self.position
        while end < len(text) and text[end] not in PUNCTUATION and not text[end].isspace():
            end += 1
        if end == self.position:
            raise self.error("expected a name")
        self.position = end
        return text[self.word_start : end]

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
