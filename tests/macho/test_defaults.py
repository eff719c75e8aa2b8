"""What the target and the kind of output choose when no option does."""

import pytest

SOURCE = "int f(void) { return 0; } int (*const p)(void) = f; int main(void) { return 0; }"
FEATURES = {"LC_DYLD_CHAINED_FIXUPS": "chains", "LC_CODE_SIGNATURE": "signed", "__DATA_CONST": "const"}


@pytest.mark.parametrize(
    ("arch", "version", "options", "expected"),
    [
        ("arm64", "11.0", "", "signed const"),
        ("arm64", "12.0", "", "chains signed const"),
        ("arm64", "12.0", "-undefined dynamic_lookup", "signed const"),
        ("arm64", "12.0", "-undefined dynamic_lookup -fixup_chains -no_adhoc_codesign", "chains const"),
        ("x86_64", "10.14", "", ""),
        ("x86_64", "10.14", "-data_const -adhoc_codesign", "signed const"),
        ("x86_64", "10.15", "", "const"),
        ("x86_64", "12.0", "", "const"),
        ("x86_64", "12.0", "-dylib", "chains const"),
        ("x86_64", "12.0", "-no_pie", ""),
        ("x86_64", "13.0", "", "chains const"),
    ],
)
@pytest.mark.differs_in("lld")
def test_target_chooses_the_features(mac, version, options, expected):
    target = "-arch", mac.arch, "-platform_version", "macos", version, "14.0", "-syslibroot", mac.sdk
    mac.ld(*target, *options.split(), mac.c(SOURCE), "-lSystem").check()
    image = mac.open("a.out")
    present = {command["cmd"] for command in image.load_commands} | set(image.segments)
    assert [word for name, word in FEATURES.items() if name in present] == expected.split()


@pytest.mark.differs_in("lld")
def test_library_can_be_for_macos_and_mac_catalyst(mac):
    library = mac.library("int a;", "-w", "-platform_version", "mac-catalyst", "16.0", "17.0")
    assert [each["minos"] for each in library.commands("LC_BUILD_VERSION")] == ["13.0", "16.0"]
