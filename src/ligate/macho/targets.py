"""The link's architecture and platform: where they come from, and which inputs suit them."""

import os

from ligate.core.errors import Diagnostics, LinkError, printable
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, version_text
from ligate.formats.macho.platforms import SIMULATORS, parse_version, platform_name
from ligate.macho.architectures import Architecture, find_architecture
from ligate.macho.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    Platforms = list[tuple[int, int, int]]  # each with a minimum version and an SDK's
    Built = tuple[str, str, Platforms]  # an object's name and architecture

DEPLOYMENT_VARIABLES = {
    "MACOSX_DEPLOYMENT_TARGET": abi.PLATFORM_MACOS,
    "IPHONEOS_DEPLOYMENT_TARGET": abi.PLATFORM_IOS,
    "TVOS_DEPLOYMENT_TARGET": abi.PLATFORM_TVOS,
    "WATCHOS_DEPLOYMENT_TARGET": abi.PLATFORM_WATCHOS,
}
FALLBACK_VERSION = 11 << 16  # the first macOS for both architectures
STACK_LIMITS = 1 << 40, 1 << 29  # on x86-64 and on arm64


class WrongArchitecture(Exception):
    """ld64 passes over such a file, with a warning."""

    def __init__(self, file: str, found: "Iterable[str]", wanted: str) -> None:
        super().__init__(f"{file} is for {printable(' and '.join(found)) or 'no architecture'}, not {wanted}")


def platforms_of(image: MachO) -> "Platforms":
    """The older load commands have no simulators: code for an Intel phone must be meant for one."""
    is_old_intel = image.cpu_type == abi.CPU_TYPE_X86_64 and not image.find(abi.LC_BUILD_VERSION)
    meant = SIMULATORS if is_old_intel else {}
    return [(meant.get(platform, platform), minimum, sdk) for platform, minimum, sdk in image.platforms()]


def settle_target(settings: Settings, diagnostics: Diagnostics, objects: "Iterable[Built]") -> Architecture:
    """Fill in what options left open, from the name, architecture and platforms of each object."""
    _read_environment(settings)
    for name, architecture, platforms in () if settings.arch and settings.platform else objects:
        try:
            settings.arch = settings.arch or find_architecture(architecture)
        except ValueError as failure:
            raise LinkError(f"{name} is for {printable(architecture)}, but {failure}") from None
        if platforms and not settings.platform and architecture == settings.arch.name:
            settings.platform, settings.minimum_version, sdk = platforms[0]
            settings.sdk_version = settings.sdk_version or _sdk_in_name(settings) or sdk
        if settings.platform:
            break
    if not settings.arch:
        raise LinkError("no object shows the architecture: add -arch arm64 or -arch x86_64")
    if not settings.platform and not settings.is_relocatable:
        diagnostics.warn("no object shows the platform, so macOS 11 is assumed: add -platform_version")
        settings.platform, settings.minimum_version = abi.PLATFORM_MACOS, FALLBACK_VERSION
    settings.sdk_version = settings.sdk_version or _sdk_in_name(settings) or settings.minimum_version
    _check_options(settings, diagnostics, settings.arch.page_size)
    return settings.arch


def check_platforms(settings: Settings, diagnostics: Diagnostics, name: str, platforms: "Platforms") -> None:
    """An input that names no platform suits any."""
    versions = {platform: minimum for platform, minimum, _ in platforms}
    wanted = platform_name(settings.platform)
    if settings.platform in versions:
        if versions[settings.platform] > max(settings.minimum_version, _first_version(settings)):
            needed, target = version_text(versions[settings.platform]), version_text(settings.minimum_version)
            diagnostics.warn(f"{name} needs {wanted} {needed}, but the deployment target is {target}")
    elif versions and settings.platform:
        raise LinkError(f"{name} is for {' and '.join(map(platform_name, versions))}, not {wanted}")


def _first_version(settings: Settings) -> int:
    """Compilers raise an earlier deployment target to the first system that had the architecture."""
    return FALLBACK_VERSION if settings.is_arm64 and settings.platform == abi.PLATFORM_MACOS else 0


def _read_environment(settings: Settings) -> None:
    for variable, platform in DEPLOYMENT_VARIABLES.items():
        if not settings.platform and (text := os.getenv(variable)):
            try:
                settings.platform, settings.minimum_version = platform, parse_version(text)
            except ValueError as failure:
                raise LinkError(f"{variable}: bad value '{printable(text)}': {failure}") from None


def _sdk_in_name(settings: Settings) -> int:
    """The version in a root that is called as `MacOSX14.2.sdk` is, or 0."""
    name = os.path.basename(settings.roots[0].rstrip("/")) if settings.roots else ""
    stem = name.removesuffix(".sdk")
    try:
        return parse_version(stem[len(stem.rstrip("0123456789.")) :]) if stem != name else 0
    except ValueError:
        return 0


def _check_options(settings: Settings, diagnostics: Diagnostics, page_size: int) -> None:
    sizes = [("-stack_size", settings.stack_size), ("-image_base", settings.image_base or 0)]
    sizes += [("-segaddr", address) for address in settings.segment_addresses.values()]
    for option, size in sizes:
        if size % page_size:
            diagnostics.error(f"{option}: {size:#x} is not a multiple of the page size, {page_size:#x}")
    if 0 < settings.segment_alignment < page_size:
        diagnostics.warn(f"-segalign is raised to the page size, {page_size:#x}")
    if settings.stack_size > (limit := STACK_LIMITS[settings.is_arm64]):
        diagnostics.error(f"-stack_size: the largest is {limit:#x}")
    if settings.image_base and settings.image_base != settings.base_address:
        cause = "the executable is position-independent" if settings.is_pie else "it lies in __PAGEZERO"
        diagnostics.warn(f"-image_base is ignored: {cause}")
    if settings.header_flags & abi.MH_DEAD_STRIPPABLE_DYLIB and not settings.is_dylib:
        diagnostics.warn("-mark_dead_strippable_dylib is ignored without -dylib")
    if settings.pagezero_size % page_size:
        settings.chosen_pagezero_size = settings.pagezero_size & -page_size
        diagnostics.warn(f"-pagezero_size is rounded down to {settings.pagezero_size:#x}")
    if settings.is_arm64 and settings.header_flags & abi.MH_ALLOW_STACK_EXECUTION:
        diagnostics.error("-allow_stack_execute is not supported on arm64")
    if settings.is_executable and settings.is_pie and settings.chosen_pie is False:
        diagnostics.warn("-no_pie is ignored on arm64")
    is_early = settings.platform == abi.PLATFORM_MACOS and settings.minimum_version < parse_version("10.8")
    if settings.is_executable and is_early and not settings.is_arm64:  # they start in crt1.o, without LC_MAIN
        diagnostics.error(
            "executables for macOS before 10.8 are not supported\n>>> raise the deployment target"
        )
