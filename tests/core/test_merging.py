"""Merging, against a plain model of it."""

import random

import pytest

from ligate.core.buffers import column_of, ints_of
from ligate.core.cutting import Mergeable
from ligate.core.merging import Pieces
from ligate.core.threads import Pool


def cut(contents, width, holds_strings):
    pieces, start = [], 0
    for end in range(width, len(contents) + 1, width):
        if not holds_strings or end == len(contents) or not any(contents[end - width : end]):
            pieces.append(contents[start:end])
            start = end
    return pieces


def merge(sections, threads):
    """Each section is its contents, its width and whether it holds strings. Return what stays of each."""
    table, start = Mergeable(len(sections)), 1
    for row, (contents, width, holds_strings) in enumerate(sections):
        table.section[row], table.start[row], table.size[row] = row, start, len(contents)
        table.width[row], table.holds_strings[row], table.alignment[row] = width, holds_strings, 1
        table.scope[row] = width * 2 + holds_strings
        start += len(contents)
    data = memoryview(b"x" + b"".join(contents for contents, _, _ in sections))
    pool = Pool(threads)
    pieces = Pieces(data, table, column_of([0] * len(sections)), pool)
    pool.close()
    rows, _, starts, lengths, offsets = pieces.list_kept(ints_of([1] * len(sections)))
    kept = [b""] * len(sections)
    for row, start, length, offset in zip(rows, starts, lengths, offsets, strict=True):
        assert offset == len(kept[row])
        kept[row] += data[start : start + length]
    assert [len(each) for each in kept] == list(pieces.merged_size)
    return kept


def model(sections):
    seen, kept = set(), []
    for contents, width, holds_strings in sections:
        own = dict.fromkeys((piece, width, holds_strings) for piece in cut(contents, width, holds_strings))
        kept.append(b"".join(key[0] for key in own if key not in seen))
        seen.update(own)
    return kept


@pytest.mark.parametrize("seed", range(20))
def test_first_copy_of_each_piece_stays(seed):
    chance, sections = random.Random(seed), []
    for _ in range(30):
        width, zeros = chance.choice([1, 1, 1, 2, 4, 16]), chance.choice([0.003, 0.05, 0.5])
        size = width * chance.choice([1, 7, 63, 64, 65, 128, 129, 700])
        contents = bytes(
            0 if chance.random() < zeros else chance.choice(b"\x01\x80\xff") for _ in range(size)
        )
        sections += [(contents, width, width < 16)] * chance.choice([1, 2])
    chance.shuffle(sections)
    assert merge(sections, 2) == model(sections)


@pytest.mark.parametrize("threads", [1, 5])
def test_pieces_of_many_waves_merge_while_the_table_grows(threads):
    chance = random.Random(1)
    sections = [
        (b"".join(b"%d\0" % chance.randrange(3000 * number) for _ in range(4000)), 1, True)
        for number in range(1, 100)
    ]
    assert merge(sections, threads) == model(sections)
