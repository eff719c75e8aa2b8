"""The UUID and the ad-hoc signature."""

import pytest
from mac_toolchain import arm64_only, both_architectures, both_encodings

from .structure import check_linkedit, check_signature


def uuid(image):
    return image.command("LC_UUID")["uuid"]


@arm64_only
@both_encodings
@pytest.mark.parametrize("kind", ["link", "dylib", "bundle"])
def test_arm64_output_is_signed_under_its_files_name(mac, kind):
    image = getattr(mac, kind)(mac.main(), name="folder/signed.v1")
    assert check_signature(image) == "signed.v1"
    assert image.load_commands[-1]["cmd"] == "LC_CODE_SIGNATURE"


@arm64_only
def test_every_page_of_a_large_output_is_hashed(mac):
    blob = mac.write("blob", b"".join(index.to_bytes(4, "little") * 1000 for index in range(2500)))
    program = mac.link(mac.main(), "-sectcreate", "__DATA", "__blob", blob)
    check_signature(program)
    check_linkedit(program)


@both_architectures
def test_options_reverse_whether_the_output_is_signed(mac):
    signs = mac.arch == "arm64"
    assert bool(mac.link(mac.main()).commands("LC_CODE_SIGNATURE")) == signs
    program = mac.link(mac.main(), "-no_adhoc_codesign" if signs else "-adhoc_codesign", name="program")
    check_linkedit(program)
    if signs:
        assert not program.commands("LC_CODE_SIGNATURE")
    else:
        assert check_signature(program) == "program"


@both_architectures
def test_uuid_follows_the_contents(mac):
    def linked(value, folder):
        return mac.link(
            mac.main(), mac.c(f"char data[9000] = {{[8000] = {value}}};"), name=f"{folder}/program"
        )

    first, same, other = uuid(linked(1, "a")), uuid(linked(1, "b")), uuid(linked(2, "c"))
    assert first == same != other
    assert first[19] in "89AB"  # RFC 4122's variant.


@arm64_only
def test_no_uuid(mac):
    program = mac.link(mac.main(), "-no_uuid")
    assert not program.commands("LC_UUID")
    check_signature(program)
