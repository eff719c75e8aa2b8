"""The note that ties a program to its debug information."""

import pytest

RETURN_7 = "int main() { return 7; }"


def build_id(toolchain, *arguments):
    notes = toolchain.ld_link(toolchain.start(), *arguments).notes("NT_GNU_BUILD_ID")
    assert len(notes) <= 1
    return bytes.fromhex(notes[0]["n_desc"]) if notes else None


@pytest.mark.parametrize(
    ("option", "size"), [("--build-id", 20), ("--build-id=sha1", 20), ("--build-id=md5", 16)]
)
def test_build_id_depends_on_the_contents_alone(toolchain, option, size):
    main = toolchain.c(RETURN_7, name="main")
    first = build_id(toolchain, option, main)
    assert len(first) == size
    assert build_id(toolchain, option, main) == first
    assert build_id(toolchain, option, toolchain.c("int main() { return 8; }", name="main")) != first


def test_one_changed_byte_anywhere_in_a_large_output_changes_the_build_id(toolchain):
    size = 9 << 20  # Large enough to be hashed in several shards.
    main = toolchain.c(RETURN_7)

    def with_one_byte_at(offset):
        data = toolchain.asm(f".data; .zero {offset}; .byte 1; .zero {size - offset}", name="data")
        return build_id(toolchain, "--build-id", main, data)

    offsets = [1, 2, size // 2, size // 2 + 1, size - 2, size - 1]
    assert len({with_one_byte_at(offset) for offset in offsets}) == len(offsets)


def test_build_id_may_be_given_in_hexadecimal(toolchain):
    assert (
        build_id(toolchain, "--build-id=0xdeadbeef01234567", toolchain.c(RETURN_7)).hex()
        == "deadbeef01234567"
    )


def test_uuid_build_id_is_new_each_time(toolchain):
    main = toolchain.c(RETURN_7)
    first, second = (build_id(toolchain, "--build-id=uuid", main) for _ in range(2))
    assert len(first) == 16
    assert first != second


@pytest.mark.parametrize("options", [[], ["--build-id", "--build-id=none"]], ids=["default", "none"])
def test_there_is_no_build_id_unless_asked(toolchain, options):
    assert build_id(toolchain, *options, toolchain.c(RETURN_7)) is None
