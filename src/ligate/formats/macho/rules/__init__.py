"""The rules by which dyld and the kernel refuse an image that could be mapped. `validation` applies them.

Apple adds rules over the years, and spares what was built before: an image answers to those of the SDK that
it names. Each rule is a function that yields a phrase for each breach.
"""

from ligate.core.errors import printable
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, Section, Segment

# Releases, as a year and a half for the autumn's, and the next whole year for the spring's update.
SDK_10_11, SDK_10_14, SDK_10_15, SDK_12 = 2015.5, 2018.5, 2019.5, 2021.5
SDK_15_4, SDK_26 = 2025.0, 2025.5

SPRING_MINOR = 4
FIRST_SHARED_VERSION = 26  # from which the systems are numbered by year
YEAR_OF_VERSION_0 = {
    abi.PLATFORM_MACOS: 2009,  # from 11 on
    **dict.fromkeys((abi.PLATFORM_IOS, abi.PLATFORM_IOSSIMULATOR, abi.PLATFORM_MACCATALYST), 2006),
    **dict.fromkeys((abi.PLATFORM_TVOS, abi.PLATFORM_TVOSSIMULATOR), 2006),
    **dict.fromkeys((abi.PLATFORM_WATCHOS, abi.PLATFORM_WATCHOSSIMULATOR), 2013),
    **dict.fromkeys((abi.PLATFORM_VISIONOS, abi.PLATFORM_VISIONOSSIMULATOR), 2022),
    abi.PLATFORM_BRIDGEOS: 2015,
    abi.PLATFORM_DRIVERKIT: 2000,
}


def platform_of(image: MachO) -> tuple[int, int]:
    """Its platform and SDK. dyld takes one that names none for the first macOS of its architecture."""
    assumed = abi.PLATFORM_MACOS, 0, 11 << 16 if image.cpu_type == abi.CPU_TYPE_ARM64 else 0x0A0500
    platform, minimum, sdk = min(image.platforms(), default=assumed)
    return platform, sdk or minimum


def release_of(image: MachO) -> float:
    """That of its SDK."""
    platform, sdk = platform_of(image)
    major, minor = sdk >> 16, sdk >> 8 & 0xFF
    if platform == abi.PLATFORM_MACOS and major <= 10:
        return 2004.5 + minor
    is_by_year = major >= FIRST_SHARED_VERSION and platform != abi.PLATFORM_DRIVERKIT
    year = major + (1999 if is_by_year else YEAR_OF_VERSION_0.get(platform, 2000))
    return year + (1.0 if minor >= SPRING_MINOR else 0.5)


def answers_to(image: MachO, release: float) -> bool:
    """For the rules that libraries have had since `release`, and executables only since SDK 26."""
    return release_of(image) >= (SDK_26 if image.type == abi.MH_EXECUTE else release)


def name_of(part: Segment | Section) -> str:
    return printable(part.name)
