"""Parse expressions, and the statements that may stand anywhere: assignments and assertions."""

from ligate.core.errors import printable
from ligate.elf.script.lexer import Lexer
from ligate.elf.script.syntax import DOT, NEGATE, NUMBER, SYMBOL, Assignment, Computation, Expression, Fill

DEPTH_LIMIT = 200  # Python's stack must hold the tree
LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {operator: level for level, operators in enumerate(LEVELS, 1) for operator in operators.split()}
ASSIGNMENTS = ("<<=", ">>=", "+=", "-=", "*=", "/=", "&=", "|=", "^=", "=")
OF_A_NAME = ("ADDR", "ALIGNOF", "CONSTANT", "DEFINED", "LENGTH", "LOADADDR", "ORIGIN", "SIZEOF")
OPERAND_COUNTS = {
    **dict.fromkeys(["ABSOLUTE", "BLOCK", "DATA_SEGMENT_END", "LOG2CEIL", "NEXT"], (1,)),
    **dict.fromkeys(["DATA_SEGMENT_ALIGN", "DATA_SEGMENT_RELRO_END", "MAX", "MIN"], (2,)),
    "ALIGN": (1, 2),
}
MULTIPLIERS = {"k": 1 << 10, "m": 1 << 20}
BASE_SUFFIXES = {"h": 16, "x": 16, "o": 8, "b": 2, "d": 10}
HEX_DIGITS = set("0123456789abcdef")


def read_expression(lexer: Lexer, depth: int = 0) -> Expression:
    result = _binary(lexer, 1, depth + 1)
    if lexer.take("?"):
        chosen = read_expression(lexer, depth + 1)
        lexer.expect(":")
        result = Expression(result.place, "?", result, chosen, read_expression(lexer, depth + 1))
    if result.depth > DEPTH_LIMIT:
        raise result.place.error("the expression is nested too deeply")
    return result


def read_parenthesized(lexer: Lexer, depth: int = 0) -> Expression:
    lexer.expect("(")
    result = read_expression(lexer, depth + 1)
    lexer.expect(")")
    return result


def _binary(lexer: Lexer, lowest: int, depth: int) -> Expression:
    left = _operand(lexer, depth + 1)
    while not lexer.sees("/DISCARD/"):
        place, text = lexer.place(), lexer.text[lexer.position : lexer.position + 2]
        operator = text if text in PRECEDENCE else text[:1]
        if PRECEDENCE.get(operator, 0) < lowest:
            break
        lexer.expect(operator)
        left = Expression(place, operator, left, _binary(lexer, PRECEDENCE[operator] + 1, depth + 1))
    return left


def _operand(lexer: Lexer, depth: int) -> Expression:
    place = lexer.place()
    if depth > 2 * DEPTH_LIMIT:
        raise place.error("the expression is nested too deeply")
    if lexer.sees("("):
        return read_parenthesized(lexer, depth)
    for sign in "-+~!":
        if lexer.take(sign):
            operand = _operand(lexer, depth + 1)
            return operand if sign == "+" else Expression(place, NEGATE if sign == "-" else sign, operand)
    is_quoted = lexer.sees('"')
    word = lexer.symbol("an expression")
    if is_quoted:
        return Expression(place, SYMBOL, name=word)
    if word[0].isdigit() or (word[0] == "$" and word[1:] and HEX_DIGITS.issuperset(word[1:].lower())):
        return Expression(place, NUMBER, number=parse_number(lexer, word))
    if word in ("SIZEOF_HEADERS", "sizeof_headers"):
        return Expression(place, "SIZEOF_HEADERS")
    if word in OF_A_NAME:
        name = lexer.argument()
        if word == "CONSTANT" and name not in ("MAXPAGESIZE", "COMMONPAGESIZE"):
            raise place.error("the constants are MAXPAGESIZE and COMMONPAGESIZE")
        return Expression(place, word, name=name)
    if word in OPERAND_COUNTS or word in ("ASSERT", "SEGMENT_START"):
        name, operands = _arguments(lexer, word, depth)
        if len(operands) not in OPERAND_COUNTS.get(word, (1,)):
            raise place.error(f"{word} does not take this number of arguments")
        return Expression(place, word, *operands, name=name)
    return Expression(place, SYMBOL, name=word)


def _arguments(lexer: Lexer, function: str, depth: int) -> tuple[str, list[Expression]]:
    name = ""
    lexer.expect("(")
    if function == "SEGMENT_START":
        name = lexer.word()
        lexer.expect(",")
    operands = [read_expression(lexer, depth + 1)]
    if function == "ASSERT":
        lexer.expect(",")
        name = lexer.word(wanted="a message")
    while lexer.take(","):
        operands.append(read_expression(lexer, depth + 1))
    lexer.expect(")")
    return name, operands


def parse_number(lexer: Lexer, word: str) -> int:
    digits = word.lower().replace("$", "0x", 1)
    multiplier = MULTIPLIERS.get(digits[-1], 1)
    digits = digits[:-1] if multiplier > 1 else digits
    if digits.startswith("0x"):
        digits, base = digits[2:], 16
    elif digits[-1] in BASE_SUFFIXES:
        digits, base = digits[:-1], BASE_SUFFIXES[digits[-1]]
    else:
        base = 8 if digits[0] == "0" else 10
    try:
        if HEX_DIGITS.issuperset(digits):
            return int(digits, base) * multiplier
    except ValueError:
        pass
    raise lexer.error(f"'{printable(word[:40])}' is not a number")


def read_fill(lexer: Lexer) -> Fill:
    place, word = lexer.place(), lexer.peek().lower()
    value = read_expression(lexer)
    is_plain = value.operator == NUMBER and word.startswith("0x") and HEX_DIGITS.issuperset(word[2:])
    return Fill(place, value, value.number.to_bytes((len(word) - 1) // 2, "big") if is_plain else b"")


def read_computation(lexer: Lexer) -> Computation | None:
    """An assignment or assertion, if one comes next."""
    place = lexer.place()
    if lexer.peek() == "ASSERT":
        return Computation(place, _operand(lexer, 0))
    if keyword := lexer.take_keyword("PROVIDE", "PROVIDE_HIDDEN", "HIDDEN"):
        lexer.expect("(")
        name = lexer.symbol()
        if name == DOT:
            raise lexer.error(f"{keyword} needs a symbol, not the location counter")
        lexer.expect("=")
        assignment = Assignment(place, name, read_expression(lexer), keyword)
        lexer.expect(")")
        return assignment
    plain = _assignment(lexer)
    if plain and not lexer.take(";") and not lexer.take(","):
        raise lexer.unexpected("';'")
    return plain


def _assignment(lexer: Lexer) -> Assignment | None:
    place = lexer.place()
    if lexer.peek() or lexer.sees('"'):
        name = lexer.symbol()
        for operator in ASSIGNMENTS:
            if lexer.take(operator):
                value = read_expression(lexer)
                if operator != "=":
                    value = Expression(place, operator[:-1], Expression(place, SYMBOL, name=name), value)
                return Assignment(place, name, value)
    lexer.position = place.position
    return None
