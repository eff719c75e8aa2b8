import fnmatch
import random

from ligate.core.globs import NO_MATCH, escape, first_matches


def test_first_match_agrees_with_fnmatch():
    chance = random.Random(1)
    pieces = [b"a", b"b", b"c", b".", b"*", b"?", b"[ab]", b"[!a]", b"[a-c]", b"[]a]"]
    for _ in range(300):
        patterns = [b"".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(4)]
        names = [bytes(chance.choices(b"abc.]", k=chance.randrange(6))) for _ in range(20)]
        expected = [
            next((index for index, each in enumerate(patterns) if fnmatch.fnmatchcase(name, each)), NO_MATCH)
            for name in names
        ]
        assert first_matches(patterns, names) == expected, patterns


def test_plain_names_and_words_between_stars_agree_with_fnmatch():
    chance = random.Random(2)
    shapes = [b"%b", b"*%b", b"*%b*", b"*%b?", b"*%b*a", b"%b*"]

    def word(longest):
        return bytes(chance.choices(b"abq\xe1", k=chance.randrange(longest)))

    for _ in range(100):
        patterns = [chance.choice(shapes) % (word(3) + b"ab") for _ in range(12)]
        names = [word(9) for _ in range(40)] + [pattern.strip(b"*") for pattern in patterns]
        expected = [
            next((index for index, each in enumerate(patterns) if fnmatch.fnmatchcase(name, each)), NO_MATCH)
            for name in names
        ]
        assert first_matches(patterns, names) == expected, patterns


def test_escaped_name_matches_only_itself():
    assert first_matches([escape(b"a*[b]?\\")], [b"a*[b]?\\", b"axb?\\"]) == [0, NO_MATCH]


def test_bracket_without_an_end_is_literal():
    assert first_matches([b"a[b", b"[", b"[!"], [b"a[b", b"ab", b"[", b"[!"]) == [0, NO_MATCH, 1, 2]
