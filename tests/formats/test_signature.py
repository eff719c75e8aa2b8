"""The ad-hoc signature, against the one that lld makes for the same bytes."""

import struct

import pytest

from ligate.formats.macho.signature import SMALL_PAGE, Signature


def directory_of(blob):
    """The fields of the CodeDirectory that do not depend on padding, its identifier and its hashes."""
    magic, length, count, slot, offset = struct.unpack_from(">5I", blob)
    directory = blob[offset:length]
    kind, size, version, flags, hashes, identifier = struct.unpack_from(">6I", directory)
    assert size == len(directory)
    name = directory[identifier:].partition(b"\0")[0]
    return magic, count, slot, kind, version, flags, directory[24:88], name, directory[hashes:]


def test_pieces_in_any_order_give_the_signature_that_lld_does(mac):
    mac = mac.using(linker="lld", arch="arm64")
    program = mac.link(mac.main(), name="program")
    limit, text = program.command("LC_CODE_SIGNATURE")["dataoff"], program.segments["__TEXT"]
    signature = Signature(b"program", limit)
    for offset in reversed(range(0, len(program.data), 3 * SMALL_PAGE)):
        signature.hash_pages(offset, program.data[offset : offset + 3 * SMALL_PAGE])
    contents = signature.contents(0, text["filesize"], is_executable=True)
    assert len(contents) == signature.size
    assert directory_of(contents) == directory_of(program.data[limit:])


@pytest.mark.parametrize(("offset", "size"), [(1, SMALL_PAGE), (0, SMALL_PAGE + 1)])
def test_part_of_a_page_is_refused(offset, size):
    with pytest.raises(ValueError, match="whole pages"):
        Signature(b"a", 4 * SMALL_PAGE).hash_pages(offset, bytes(size))
