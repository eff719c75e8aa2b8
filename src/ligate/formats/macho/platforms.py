"""Apple's platforms, and versions written as text."""

from ligate.formats.macho import abi

PLATFORM_NAMES = {
    abi.PLATFORM_MACOS: "macOS",
    abi.PLATFORM_IOS: "iOS",
    abi.PLATFORM_TVOS: "tvOS",
    abi.PLATFORM_WATCHOS: "watchOS",
    abi.PLATFORM_BRIDGEOS: "bridgeOS",
    abi.PLATFORM_MACCATALYST: "Mac Catalyst",
    abi.PLATFORM_IOSSIMULATOR: "iOS Simulator",
    abi.PLATFORM_TVOSSIMULATOR: "tvOS Simulator",
    abi.PLATFORM_WATCHOSSIMULATOR: "watchOS Simulator",
    abi.PLATFORM_DRIVERKIT: "DriverKit",
    abi.PLATFORM_VISIONOS: "visionOS",
    abi.PLATFORM_VISIONOSSIMULATOR: "visionOS Simulator",
}
SIMULATORS = {
    abi.PLATFORM_IOS: abi.PLATFORM_IOSSIMULATOR,
    abi.PLATFORM_TVOS: abi.PLATFORM_TVOSSIMULATOR,
    abi.PLATFORM_WATCHOS: abi.PLATFORM_WATCHOSSIMULATOR,
    abi.PLATFORM_VISIONOS: abi.PLATFORM_VISIONOSSIMULATOR,
}

_NUMBERS = {name.lower().replace(" ", ""): number for number, name in PLATFORM_NAMES.items()} | {
    "macosx": abi.PLATFORM_MACOS,
    "iosmac": abi.PLATFORM_MACCATALYST,
    "uikitformac": abi.PLATFORM_MACCATALYST,
    "xros": abi.PLATFORM_VISIONOS,
    "xrossimulator": abi.PLATFORM_VISIONOSSIMULATOR,
    **{str(number): number for number in PLATFORM_NAMES},
}


def platform_number(name: str) -> int:
    """The platform that an option or a text stub names, or 0."""
    return _NUMBERS.get(name.lower().replace("-", "").replace(" ", "").strip("<>"), 0)


def platform_name(number: int) -> str:
    return PLATFORM_NAMES.get(number, f"platform {number}")


def system_folder(platform: int) -> bytes:
    """Where libSystem is. The libraries that make it up are in its `system`."""
    return b"/System/DriverKit/usr/lib/" if platform == abi.PLATFORM_DRIVERKIT else b"/usr/lib/"


def parse_version(text: str, widths: tuple[int, ...] = (16, 8, 8), clamps: bool = False) -> int:
    """Pack `X.Y.Z` into fields of so many bits. With `clamps`, what does not fit is cut down."""
    parts = text.split(".")
    if not all(part.isascii() and part.isdigit() for part in parts):
        raise ValueError("expected a version, such as 1.2.3")
    numbers = [int(part) for part in parts] + [0] * (len(widths) - len(parts))
    packed = 0
    for number, width in zip(numbers, widths, strict=False):
        if not clamps and (number >> width or len(numbers) > len(widths)):
            raise ValueError("the largest version is " + ".".join(str((1 << each) - 1) for each in widths))
        packed = packed << width | min(number, (1 << width) - 1)
    return packed
