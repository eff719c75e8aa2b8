"""The UUID and the ad-hoc signature."""

import subprocess

import pytest
from mac_toolchain import arm64_only, both_architectures, both_encodings

from .structure import check_linkedit, check_signature, signed_page_size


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


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("arch", "platform", "page_size"),
    [("arm64", "macos", 16384), ("arm64", "tvos", 4096), ("x86_64", "macos", 4096)],
)
def test_signed_pages_are_large_only_where_every_machine_has_large_pages(mac, platform, page_size):
    stub = f"--- !tapi-tbd\ntbd-version: 4\ntargets: [ {mac.arch}-{platform} ]\n"
    stub += "install-name: /usr/lib/libSystem.B.dylib\n"
    target = "-arch", mac.arch, "-platform_version", platform, "14.0", "14.0"
    mac.ld(*target, "-dylib", "-adhoc_codesign", mac.write("system.tbd", stub)).check()
    assert signed_page_size(mac.open("a.out")) == page_size
    check_signature(mac.open("a.out"))


@pytest.mark.ligate_only
@arm64_only
def test_stripping_keeps_the_size_of_signed_pages(mac):
    program = mac.link(mac.main())
    subprocess.run(["ligate", "strip", program.path], check=True)
    stripped = mac.open(program.path.name)
    assert signed_page_size(stripped) == 16384
    check_signature(stripped)


@both_architectures
def test_large_arrays_keep_their_neighbours_and_padding(mac):
    source = """
        const char before[3] = {1, 2, 3};
        __attribute__((aligned(64))) const char plain[1500001] = {[0] = 4, [700000] = 5, [1500000] = 6};
        __attribute__((aligned(64))) const char after[3] = {7, 8, 9};
        const char *pointers[100000] = {[0] = before, [50000] = plain, [99999] = after};
        int main() {
            int sum = pointers[0][2] + pointers[99999][0];
            for (int index = 0; index < 1500001; index++) sum += pointers[50000][index];
            return sum;
        }
    """
    program = mac.link(mac.c(source), "-adhoc_codesign")
    check_signature(program)
    program.check_run(status=25)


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
