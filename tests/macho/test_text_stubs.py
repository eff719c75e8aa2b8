"""`.tbd` files of every version, and the `$ld$` directives in them."""

import json
import random
import textwrap

import pytest
from mac_toolchain import arm64_only, both_architectures
from macho_file import Dependent

from ligate.core.errors import BadInput
from ligate.formats.macho import abi
from ligate.formats.macho.tbd import read_tbd

V3 = """\
--- !tapi-tbd-v3
archs:           [ x86_64, arm64 ]
platform:        macosx
install-name:    /opt/lib/libstub.dylib
current-version: 1.10
compatibility-version: 1.2.30
exports:
  - archs:           [ x86_64, arm64 ]
    symbols:         [ _plain,
                       '_quoted$name' ]
    objc-classes:    [ Shape ]
    objc-eh-types:   [ Shape ]
    objc-ivars:      [ Shape.side ]
    weak-def-symbols: [ _weak ]
    thread-local-symbols: [ _local ]
  - archs:           [ arm64 ]
    symbols:         [ _only_arm64 ]
  - archs:           [ x86_64 ]
    symbols:         [ _only_x86_64 ]
...
"""
V2 = (
    V3.replace("-v3", "-v2")
    .replace("    objc-eh-types:   [ Shape ]\n", "")
    .replace("[ Shape", "[ _Shape")
    .replace("_plain,", "_plain, '_OBJC_EHTYPE_$_Shape',")
)
V4 = (
    V3.replace("-v3", "\ntbd-version: 4")
    .replace("platform:        macosx\n", "")
    .replace("archs:", "targets:")
    .replace(" x86_64", " x86_64-macos")
    .replace(" arm64", " arm64-macos")
    .replace("weak-def-", "weak-")
)
V5 = json.dumps(
    {
        "tapi_tbd_version": 5,
        "main_library": {
            "target_info": [
                {"target": f"{each}-macos", "min_deployment": "11"} for each in ("x86_64", "arm64")
            ],
            "install_names": [{"name": "/opt/lib/libstub.dylib"}],
            "current_versions": [{"version": "1.10"}],
            "compatibility_versions": [{"version": "1.2.30"}],
            "exported_symbols": [
                {
                    "text": {"global": ["_plain"], "weak": ["_weak"]},
                    "data": {
                        "global": ["_quoted$name"],
                        "thread_local": ["_local"],
                        "objc_class": ["Shape"],
                        "objc_eh_type": ["Shape"],
                        "objc_ivar": ["Shape.side"],
                    },
                },
                {"targets": ["arm64-macos"], "text": {"global": ["_only_arm64"]}},
                {"targets": ["x86_64-macos"], "text": {"global": ["_only_x86_64"]}},
            ],
        },
    },
    indent=2,
)
V1 = V2.replace(" !tapi-tbd-v2", "")
VERSIONS = {"v1": V1, "v2": V2, "v3": V3, "v4": V4, "v5": V5}
every_version = pytest.mark.parametrize("text", VERSIONS.values(), ids=VERSIONS)

NAMES = ["_plain", "_quoted$name", "_OBJC_IVAR_$_Shape.side"]
NAMES += [f"_OBJC_{kind}_$_Shape" for kind in ("CLASS", "METACLASS", "EHTYPE")]


def user(mac, *names):
    return mac.asm(".data\n.p2align 3\n" + "".join(f'.quad "{name}"\n' for name in names))


def facts(contents):
    return [vars(stub) for stub in read_tbd(contents, "arm64", abi.PLATFORM_MACOS)]


@every_version
@both_architectures
def test_stub_gives_its_identity_and_the_targets_symbols(mac, text):
    stub, names = mac.write("libstub.tbd", text), [*NAMES, f"_only_{mac.arch}"]
    local = mac.c("extern __thread int local; int get(void) { return local; }")
    image = mac.dylib(user(mac, *names, "_weak"), local, stub)
    assert image.dependents[0] == Dependent("load", "/opt/lib/libstub.dylib", "1.10.0", "1.2.30")
    assert {image.imports[name] for name in [*names, "_local"]} == {"libstub"}
    assert "BINDS_TO_WEAK" in image.header.flags
    other = "_only_arm64" if mac.arch == "x86_64" else "_only_x86_64"
    assert other in mac.link_error("-dylib", user(mac, other), stub)


@pytest.mark.ligate_only
@every_version
def test_saving_a_stub_another_way_changes_nothing(mac, text):
    variants = [text.replace("\n", "\r\n"), "\ufeff" + text, f"\n\n{text}\n\n", text.rstrip()]
    if not text.startswith("{"):
        commented = textwrap.indent(text, "# a comment\n", lambda line: line.startswith(("---", "exports")))
        variants += [commented, text.replace("1.10", "1.10 # ten"), text.replace("1.10", "'1.10'")]
        variants += [text.replace("...\n", ""), text.replace("\n", "  \n")]
    for variant in variants:
        assert facts(variant.encode()) == facts(text.encode()), variant
    stub = mac.write("libstub.tbd", ("\ufeff\n" + variants[-1].replace("\n", "\r\n")).encode())
    assert mac.dylib(user(mac, "_plain"), stub).imports["_plain"] == "libstub"


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (V4.replace("tbd-version: 4", "tbd-version: 9"), "tbd-version 9 is not supported"),
        (V3.replace("-v3", "-v7"), "!tapi-tbd-v7 is not supported"),
        (V5.replace('version": 5', 'version": 6'), "tapi_tbd_version 6 is not supported"),
        (V4.replace("install-name", "name"), "install-name is missing"),
        (V4.replace("[ _weak ]", "_weak"), "weak-symbols is not a list of names"),
        (V4.replace("1.10", "one"), "expected a version"),
        (V4[: V4.index("'_quoted")], "malformed text stub"),
        (V5.replace("_plain", "_a\\u0000b"), "holds a zero byte"),
        (V5.replace("_plain", "\\ud800"), "surrogates"),
        (V5[:200], "malformed text stub"),
        ("--- !tapi-tbd\n- a list\n", "not a mapping"),
        ('{"a": ' + "[" * 100_000, "malformed text stub"),
        ("--- !tapi-tbd\na: " + "[" * 100_000, "malformed text stub"),
        ("--- !tapi-tbd\na:\n" + "- " * 100_000, "nested too deeply"),
        (
            "---\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(8)),
            "aliases are not supported",
        ),
    ],
    ids=range(15),
)
def test_bad_stub_is_named_with_the_cause(mac, text, cause):
    message = mac.link_error(mac.main(), mac.write("libbad.tbd", text.encode()))
    assert "libbad.tbd: " in message
    assert cause in message


@pytest.mark.ligate_only
@every_version
def test_random_damage_is_read_or_refused(text):
    generator, refused = random.Random(4), 0
    for _ in range(300):
        contents = bytearray(text.encode())
        start = generator.randrange(len(contents))
        filler = generator.choice([b"", b"1", b"[]", b"{}", b"null", b"\xff", b"\n", b": ", b'"'])
        contents[start : start + generator.randrange(12)] = filler
        try:
            facts(bytes(contents))
        except BadInput:
            refused += 1
    assert 0 < refused < 300


@arm64_only
def test_arm64e_stands_in_for_arm64(mac):
    stub = mac.write("libstub.tbd", V4.replace(" arm64-macos", " arm64e-macos"))
    assert mac.dylib(user(mac, "_only_arm64"), stub).imports["_only_arm64"] == "libstub"


@pytest.mark.differs_in("ld64", reason="it only warns")
@pytest.mark.differs_in("lld", reason="does not name the stub's platform")
def test_stub_for_another_platform_is_an_error(mac):
    message = mac.link_error(mac.main(), mac.write("libstub.tbd", V4.replace("-macos", "-ios-simulator")))
    assert "libstub.tbd" in message
    assert "iOS Simulator" in message


@pytest.mark.differs_in("lld", reason="refuses it")
def test_stub_for_another_architecture_is_passed_over(mac):
    stub = mac.write("libstub.tbd", V4.replace(" x86_64-macos", " i386-macos"))
    program = mac.link(mac.main(), stub)
    assert "libstub.tbd" in program.messages
    assert program.libraries == ["libSystem"]


def test_stub_can_hold_the_libraries_that_it_re_exports(mac):
    inner = mac.tbd("inner.tbd", "_inner", install_name="/opt/nowhere/libinner.dylib").read_text()
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/opt/nowhere/libinner.dylib"])
    outer.write_text(outer.read_text().removesuffix("...\n") + inner)
    assert mac.dylib(user(mac, "_inner"), outer).imports["_inner"] == "libouter"


# Directives. The deployment target is macOS 13.0.


@pytest.mark.differs_in("lld", reason="ignores $ld$add")
def test_hide_and_add_apply_to_one_deployment_target(mac):
    hides = ["$ld$hide$os13.0$_now", "$ld$hide$os12.0$_then", "$ld$add$os13.0$_new", "$ld$add$os12.0$_old"]
    first, second = mac.tbd("liba.tbd", "_now", "_then", *hides), mac.tbd("libb.tbd", "_now", "_then", "_old")
    image = mac.dylib(user(mac, "_now", "_then", "_new", "_old"), first, second)
    assert image.imports == {"_now": "libb", "_then": "liba", "_new": "liba", "_old": "libb"}


def test_hide_reaches_a_re_exported_library(mac):
    mac.tbd("libinner.tbd", "_name")
    outer = mac.tbd("libouter.tbd", "$ld$hide$os13.0$_name", reexports=["/opt/lib/libinner.dylib"])
    assert (
        mac.dylib(user(mac, "_name"), "-L.", outer, mac.tbd("libb.tbd", "_name")).imports["_name"] == "libb"
    )


@pytest.mark.differs_in("lld", reason="ignores $ld$weak")
def test_weak_directive_hides_a_name_from_a_link_without_weak_imports(mac):
    arguments = user(mac, "_a"), mac.tbd("liba.tbd", "_a", "$ld$weak$os13.0$_a"), mac.tbd("libb.tbd", "_a")
    assert mac.dylib(*arguments).imports["_a"] == "liba"
    assert mac.dylib(*arguments, "-no_weak_imports").imports["_a"] == "libb"


def test_libraries_can_send_names_to_each_other(mac):
    first = mac.tbd("liba.tbd", "_a", "$ld$previous$/opt/lib/libb.dylib$$1$12.0$14.0$_a$")
    second = mac.tbd("libb.tbd", "_b", "$ld$previous$/opt/lib/liba.dylib$$1$12.0$14.0$_b$")
    imports = mac.dylib(user(mac, "_a", "_b"), first, second).imports
    assert (imports["_a"], imports["_b"]) == ("libb", "liba")


@pytest.mark.differs_in("lld", reason="keeps the compatibility version")
def test_library_can_have_had_another_install_name_and_version(mac):
    directives = "$ld$install_name$os13.0$/opt/lib/libold.dylib", "$ld$compatibility_version$os13.0$3.0"
    image = mac.dylib(user(mac, "_a"), mac.tbd("liba.tbd", "_a", *directives, more="current-version: 5"))
    assert image.dependents[0] == Dependent("load", "/opt/lib/libold.dylib", "5.0.0", "3.0.0")


@pytest.mark.parametrize(
    ("condition", "library"),
    [("1$12.0$13.1", "libold"), ("1$13.0$14.0", "libold"), ("1$12.0$13.0", "liba"), ("2$12.0$14.0", "liba")],
)
def test_previous_holds_for_a_range_of_targets(mac, condition, library):
    stub = mac.tbd("liba.tbd", "_a", f"$ld$previous$/opt/lib/libold.dylib$${condition}$$")
    assert mac.dylib(user(mac, "_a"), stub).imports["_a"] == library


def test_previous_can_move_one_symbol(mac):
    stub = mac.tbd("liba.tbd", "_a", "_$sb", "$ld$previous$/opt/lib/libold.dylib$2.0$1$12.0$14.0$_$sb$")
    image = mac.dylib(user(mac, "_a", "_$sb"), stub)
    assert (image.imports["_a"], image.imports["_$sb"]) == ("liba", "libold")
    assert Dependent("load", "/opt/lib/libold.dylib", "2.0.0", "2.0.0") in image.dependents
    assert "libold" not in mac.dylib(user(mac, "_a"), stub).libraries


def test_dylib_can_hold_directives(mac):
    source = 'int a; char hide __asm("$ld$hide$os13.0$_a");'
    image = mac.dylib(user(mac, "_a"), mac.library(source), mac.tbd("libb.tbd", "_a"))
    assert image.imports["_a"] == "libb"
