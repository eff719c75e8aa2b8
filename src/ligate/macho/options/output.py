"""The kind of output, its target, and what its load commands say."""

import os

from ligate.core.options import Option, flag, no_effect, repeated, setting
from ligate.formats.macho import abi
from ligate.formats.macho.platforms import parse_version, platform_number
from ligate.macho.architectures import Architecture, find_architecture
from ligate.macho.options.values import hexadecimal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.macho.settings import Settings


class OutputSettings:
    output = "a.out"
    file_type = abi.MH_EXECUTE
    # `Inputs.open_all` fills in these four if no option does.
    arch: Architecture | None = None
    platform = 0
    minimum_version = 0
    sdk_version = 0

    given_install_name = b""
    final_output = b""
    current_version = 0
    compatibility_version = 0
    source_version = 0
    umbrella = b""
    entry = b"_main"
    init = b""
    stack_size = 0
    uuid = "content"  # or "random", "none"
    header_flags = 0  # the MH_ bits that options ask for
    has_function_starts = True
    has_data_in_code = True
    has_compact_unwind = True
    # Choices whose defaults are in `Settings`.
    chosen_chains: bool | None = None
    chosen_signature: bool | None = None
    chosen_pie: bool | None = None
    chosen_source_version: bool | None = None
    chosen_init_offsets = False

    def __init__(self) -> None:
        super().__init__()
        self.variants: list[tuple[int, int, int]] = []  # a second platform, minimum version and SDK
        self.rpaths: list[bytes] = []
        self.allowable_clients: list[bytes] = []
        self.dyld_environment: list[bytes] = []
        self.ast_paths: list[bytes] = []
        self.added_linker_options: list[list[bytes]] = []  # for -r


def _set_platform(settings: "Settings", name: str, minimum: str, sdk: str = "0") -> None:
    target = platform_number(name), parse_version(minimum), parse_version(sdk)
    if not target[0]:
        raise ValueError("unknown platform")
    if settings.platform in (0, target[0]):
        settings.platform, settings.minimum_version = target[:2]
        settings.sdk_version = target[2] or settings.sdk_version
    elif {settings.platform, target[0]} == {abi.PLATFORM_MACOS, abi.PLATFORM_MACCATALYST}:
        earlier = settings.platform, settings.minimum_version, settings.sdk_version
        first, *settings.variants = sorted([earlier, target])
        settings.platform, settings.minimum_version, settings.sdk_version = first
    else:
        raise ValueError("another platform is already chosen")


def _minimum(platform: str, *others: str) -> Option:
    names = " ".join(f"-{each.replace('-', '_')}_version_min" for each in (platform, *others))
    help = f"The same as -platform_version {platform}, without the SDK"
    return Option(f"{names} VERSION", help, lambda settings, text: _set_platform(settings, platform, text))


def _header_flag(name: str, bit: int, help: str, is_set: bool = True) -> Option:
    def change(settings: "Settings", _: str) -> None:
        settings.header_flags = settings.header_flags & ~bit | (bit if is_set else 0)

    return Option(name, help, change)


def _add_rpath(settings: "Settings", path: str) -> None:
    if os.fsencode(path) not in settings.rpaths:  # dyld refuses an image that repeats one
        settings.rpaths.append(os.fsencode(path))


def _set_current_version(settings: "Settings", text: str) -> None:
    settings.current_version = parse_version(text, clamps=True)
    try:
        parse_version(text)
    except ValueError as failure:
        settings.notes.append(f"-current_version {text} is cut down: {failure}")


def _set_source_version(settings: "Settings", text: str) -> None:
    settings.source_version, settings.chosen_source_version = parse_version(text, (24, 10, 10, 10, 10)), True


def _variable(text: str) -> bytes:
    if "=" not in text:
        raise ValueError("expected NAME=VALUE")
    return os.fsencode(text)


TITLE = "Output"
OPTIONS = [
    setting("-o FILE", "output", "Write the output to FILE (default: a.out)"),
    flag("-execute", "file_type", abi.MH_EXECUTE, "Make an executable (default)"),
    flag("-dylib", "file_type", abi.MH_DYLIB, "Make a dynamic library"),
    flag("-bundle", "file_type", abi.MH_BUNDLE, "Make a plug-in"),
    flag("-r", "file_type", abi.MH_OBJECT, "Make an object, for a later link"),
    no_effect("-dynamic", "Every image is for dyld to load"),
    setting(
        "-arch NAME", "arch", "arm64, x86_64 or x86_64h (default: the first object's)", find_architecture
    ),
    Option("-platform_version PLATFORM MINIMUM SDK", "Set the platform and its versions", _set_platform),
    _minimum("macos", "macosx"),
    _minimum("ios", "iphoneos"),
    _minimum("ios-simulator"),
    _minimum("maccatalyst", "iosmac", "uikitformac"),
    _minimum("tvos"),
    _minimum("tvos-simulator"),
    _minimum("watchos"),
    _minimum("watchos-simulator"),
    _minimum("bridgeos"),
    _minimum("driverkit"),
    setting("-sdk_version VERSION", "sdk_version", "Set the SDK's version", parse_version),
    setting(
        "-install_name -dylib_install_name PATH",
        "given_install_name",
        "Where a dylib's clients will look for it (default: the output's path)",
        os.fsencode,
    ),
    setting("-final_output PATH", "final_output", "The install name, if none is given", os.fsencode),
    Option("-current_version -dylib_current_version VERSION", "Set a dylib's version", _set_current_version),
    setting(
        "-compatibility_version -dylib_compatibility_version VERSION",
        "compatibility_version",
        "The oldest version that a dylib's clients will accept",
        parse_version,
    ),
    Option("-source_version VERSION", "Record the version of the source", _set_source_version),
    flag("-add_source_version", "chosen_source_version", True, "Record it, even as zero (default)"),
    flag("-no_source_version", "chosen_source_version", False, "Omit it"),
    Option("-rpath PATH", "Add a folder in which dyld looks for @rpath libraries", _add_rpath),
    setting("-umbrella NAME", "umbrella", "Name the framework that re-exports this one", os.fsencode),
    repeated("-allowable_client NAME", "allowable_clients", "Let only these link to the dylib", os.fsencode),
    repeated("-dyld_env NAME=VALUE", "dyld_environment", "Set a variable of dyld's at launch", _variable),
    repeated("-add_ast_path FILE", "ast_paths", "Name a Swift module in the debug map", os.fsencode),
    repeated(
        "-add_linker_option OPTION",
        "added_linker_options",
        "With -r, record an option for the final link",
        lambda text: os.fsencode(text).split(),
    ),
    setting("-e SYMBOL", "entry", "Start at SYMBOL (default: _main)", os.fsencode),
    setting("-init SYMBOL", "init", "Run SYMBOL as a dylib's first initializer", os.fsencode),
    setting("-stack_size SIZE", "stack_size", "Set the size of the main thread's stack", hexadecimal),
    flag("-pie", "chosen_pie", True, "Let an executable load at any address (default)"),
    flag("-no_pie", "chosen_pie", False, "Fix an x86-64 executable's address"),
    flag("-fixup_chains", "chosen_chains", True, "Encode fixups as chains (default: by deployment target)"),
    flag("-no_fixup_chains", "chosen_chains", False, "Encode fixups as opcodes"),
    flag("-init_offsets", "chosen_init_offsets", True, "List initializers by offset (default: with chains)"),
    flag("-adhoc_codesign", "chosen_signature", True, "Sign the output (default: on arm64)"),
    flag("-no_adhoc_codesign", "chosen_signature", False, "Do not sign it"),
    flag("-no_uuid", "uuid", "none", "Omit the UUID"),
    flag("-random_uuid", "uuid", "random", "Choose the UUID at random, not by the contents"),
    flag("-function_starts", "has_function_starts", True, "List where functions start (default)"),
    flag("-no_function_starts", "has_function_starts", False, "Do not"),
    flag("-data_in_code_info", "has_data_in_code", True, "List the data among the code (default)"),
    flag("-no_data_in_code_info", "has_data_in_code", False, "Do not"),
    flag("-no_compact_unwind", "has_compact_unwind", False, "Omit __unwind_info"),
    _header_flag("-bind_at_load", abi.MH_BINDATLOAD, "Bind no symbol lazily"),
    _header_flag("-application_extension", abi.MH_APP_EXTENSION_SAFE, "Mark a dylib as safe for extensions"),
    _header_flag("-no_application_extension", abi.MH_APP_EXTENSION_SAFE, "Do not (default)", is_set=False),
    _header_flag(
        "-mark_dead_strippable_dylib", abi.MH_DEAD_STRIPPABLE_DYLIB, "Let clients drop it if unused"
    ),
    _header_flag("-force_flat_namespace", abi.MH_FORCE_FLAT, "Give the whole process a flat namespace"),
    _header_flag("-allow_stack_execute", abi.MH_ALLOW_STACK_EXECUTION, "Make x86-64 stacks executable"),
    _header_flag("-root_safe", abi.MH_ROOT_SAFE, "Set MH_ROOT_SAFE"),
    _header_flag("-setuid_safe", abi.MH_SETUID_SAFE, "Set MH_SETUID_SAFE"),
]
