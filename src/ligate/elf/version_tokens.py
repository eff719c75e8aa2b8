"""Cut a version script or a dynamic list into tokens. One can list a hundred thousand names."""

from ligate.core.globs import escape
from ligate.core.native import Bytes, find_byte, i64, inline, starts_with

NEWLINE, RETURN, QUOTE, HASH, COLON, SEMICOLON = 0x0A, 0x0D, 0x22, 0x23, 0x3A, 0x3B
OPEN_BRACE, CLOSE_BRACE = 0x7B, 0x7D
REPLACED = 0x3F  # a question mark, which also stands for whatever is not ASCII
IS_IN_PLAIN_NAME = bytes([bytes([byte]).isalnum() or byte in b"_$." for byte in range(256)])


def next_token(text: Bytes, at: i64) -> tuple[int, int]:
    """Where a version script's next word, quotation or other character starts and ends.

    A comment or quotation without an end gives just its first character.
    """
    start = _after_blanks(text, at)
    while (end := _end_of_comment(text, start)) > start:
        start = _after_blanks(text, end)
    if starts_with(text, start, b'"') and (end := find_byte(text, QUOTE, start + 1, len(text))) < len(text):
        return start, end + 1
    end = start
    while end < len(text) and _after_blanks(text, end) == end and not starts_with(text, end, b"/*"):
        if starts_with(text, end, b"::"):  # which belongs to a name, though one colon ends it
            end += 2
        elif text[end] in (OPEN_BRACE, CLOSE_BRACE, SEMICOLON, COLON, QUOTE, HASH):
            break
        else:
            end += 1
    return start, max(end, min(start + 1, len(text)))


@inline
def _end_of_comment(text: Bytes, start: i64) -> i64:
    """Or `start`, if no whole comment stands there."""
    if starts_with(text, start, b"#"):
        return find_byte(text, RETURN, start, find_byte(text, NEWLINE, start, len(text)))
    if starts_with(text, start, b"/*"):
        for at in range(start + 2, len(text)):
            if starts_with(text, at, b"*/"):
                return at + 2
    return start


def plain_names(script: bytes, at: i64) -> tuple[list[bytes], int]:
    """The globs for any entries `name;` and `"name";` from a position in a script on, and their end."""
    text: Bytes = memoryview(script)
    is_in_name: Bytes = memoryview(IS_IN_PLAIN_NAME)
    names: list[bytes] = []
    while True:
        start = end = _after_blanks(text, at)
        while end < len(text) and is_in_name[text[end]]:
            end += 1
        is_quoted: i64 = starts_with(text, start, b'"')
        if is_quoted:
            end = min(find_byte(text, QUOTE, start + 1, len(text)) + 1, len(text))
            if find_byte(text, REPLACED, start, end) < end:
                return names, at
        stop = _after_blanks(text, end)
        if end == start or stop == len(text) or text[stop] != SEMICOLON:
            return names, at
        names.append(escape(script[start + 1 : end - 1]) if is_quoted else script[start:end])
        at = stop + 1


@inline
def _after_blanks(text: Bytes, at: i64) -> i64:
    while at < len(text) and (text[at] == 0x20 or 0x09 <= text[at] <= 0x0D):
        at += 1
    return at
