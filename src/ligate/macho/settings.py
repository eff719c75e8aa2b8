"""What the command line asks for, and ld64's defaults for the rest.

The defaults depend on the target, so they hold only once `Inputs.open_all` has settled that.
"""

import os

from ligate.core.globs import has_wildcards
from ligate.formats.macho import abi
from ligate.formats.macho.platforms import SIMULATORS, parse_version
from ligate.macho.options import general, inputs, layout, lto, output, symbols

TOPICS = [output, inputs, symbols, layout, lto, general]

# The first versions of macOS, iOS, tvOS and watchOS for which ld64 uses a feature. Later platforms have all.
_SYSTEMS = (abi.PLATFORM_MACOS, abi.PLATFORM_IOS, abi.PLATFORM_TVOS, abi.PLATFORM_WATCHOS)
_SYSTEM_OF = {each: device for device, each in SIMULATORS.items()} | {
    abi.PLATFORM_MACCATALYST: abi.PLATFORM_IOS
}
SOURCE_VERSION = ("10.8", "6", "0", "0")
BUILD_VERSION = ("10.14", "12", "12", "5")
DATA_CONST = ("10.15", "13", "13", "6")
CHAINS = ("12", "13.4", "14", "7")
OFFSETS_IN_CHAINS = ("12", "15", "15", "8")
CHAINS_IN_SIMULATORS = ("12", "15", "15", "8")


class Settings(
    general.GeneralSettings,
    inputs.InputSettings,
    layout.LayoutSettings,
    lto.LtoSettings,
    output.OutputSettings,
    symbols.SymbolSettings,
):
    @property
    def is_executable(self) -> bool:
        return self.file_type == abi.MH_EXECUTE

    @property
    def is_dylib(self) -> bool:
        return self.file_type == abi.MH_DYLIB

    @property
    def is_relocatable(self) -> bool:
        return self.file_type == abi.MH_OBJECT

    @property
    def is_arm64(self) -> bool:
        return bool(self.arch and self.arch.is_arm64)

    @property
    def install_name(self) -> bytes:
        return self.given_install_name or self.final_output or os.fsencode(self.output)

    @property
    def flat_namespace(self) -> bool:
        return self.chosen_flat_namespace or bool(self.header_flags & abi.MH_FORCE_FLAT)

    @property
    def binds_at_load(self) -> bool:
        return bool(self.header_flags & abi.MH_BINDATLOAD)

    @property
    def is_pie(self) -> bool:
        return self.is_executable and (self.is_arm64 or self.chosen_pie is not False)

    @property
    def is_movable(self) -> bool:
        return self.is_pie or not self.is_executable

    @property
    def entry_name(self) -> bytes:
        """The system gives a driver its entry point."""
        return self.entry if self.is_executable and self.platform != abi.PLATFORM_DRIVERKIT else b""

    @property
    def base_address(self) -> int:
        return max(0 if self.is_pie else self.image_base or 0, self.pagezero_size)

    @property
    def keeps_exports(self) -> bool:
        """Whether exports count as used. An executable's do only if options speak of them."""
        return not self.is_executable or self.export_dynamic or self.exported is not None

    @property
    def interposes_all(self) -> bool:
        """In a flat namespace, a library's references to its own exports are looked up like any other."""
        return self.flat_namespace and not self.is_executable

    @property
    def may_bind_lazily(self) -> bool:
        return not (self.uses_chains or self.binds_at_load or self.is_relocatable)

    @property
    def chains_hold_offsets(self) -> bool:
        return self.targets_at_least(OFFSETS_IN_CHAINS)

    @property
    def has_audits(self) -> bool:
        checks_weak = self.weak_exports or self.weak_imports_are_errors or self.weak_mismatches == "error"
        checks_data = self.initializers_are_errors or self.unaligned_pointers != "suppress"
        return bool(checks_weak or checks_data or self.warns_unused_libraries or self.prints_folded)

    @property
    def may_break_rules(self) -> bool:
        """Whether the options can ask for an image that dyld or the kernel refuses."""
        moves = (
            self.segment_protections
            or self.segment_addresses
            or self.renamed_segments
            or self.renamed_sections
        )
        starts = (
            self.init or self.entry != output.OutputSettings.entry or self.chosen_pagezero_size is not None
        )
        return bool(moves or starts or self.uuid == "none")

    @property
    def pagezero_size(self) -> int:
        if not self.is_executable:
            return 0
        return 1 << 32 if self.chosen_pagezero_size is None else self.chosen_pagezero_size

    @property
    def is_signed(self) -> bool:
        by_default = self.is_arm64 and self.platform in (abi.PLATFORM_MACCATALYST, *_SYSTEMS[:1], *_SYSTEM_OF)
        return self._choose(self.chosen_signature, by_default)

    @property
    def uses_chains(self) -> bool:
        """Code under `-undefined dynamic_lookup` may count on lazy binding, which chains do not have."""
        is_recent = self.targets_at_least(CHAINS_IN_SIMULATORS if self.platform in _SYSTEM_OF else CHAINS)
        if self.is_executable and not self.is_arm64:  # these came a year later
            is_recent &= self.is_pie and (
                self.platform != abi.PLATFORM_MACOS or self.minimum_version >= 13 << 16
            )
        return self._choose(self.chosen_chains, is_recent and self.undefined_treatment != "dynamic_lookup")

    @property
    def uses_init_offsets(self) -> bool:
        return self._choose(None, self.chosen_init_offsets or self.uses_chains)

    @property
    def uses_data_const(self) -> bool:
        is_fixed = self.is_executable and self.chosen_pie is False
        return self._choose(self.chosen_data_const, self.targets_at_least(DATA_CONST) and not is_fixed)

    @property
    def has_source_version(self) -> bool:
        return self._choose(self.chosen_source_version, self.targets_at_least(SOURCE_VERSION))

    @property
    def uses_build_version(self) -> bool:
        """Whether LC_BUILD_VERSION, and not one of the older commands, names the platform."""
        needs_it = self.is_arm64 and self.platform not in _SYSTEMS[1:]
        return needs_it or self.platform == abi.PLATFORM_MACCATALYST or self.targets_at_least(BUILD_VERSION)

    @property
    def platforms(self) -> list[tuple[int, int, int]]:
        """Each with its minimum version and its SDK's. A library for macOS can be for Mac Catalyst too."""
        first = self.platform, self.minimum_version, self.sdk_version
        return [
            (platform, least, sdk or least) for platform, least, sdk in [first, *self.variants] if platform
        ]

    @property
    def exported_names(self) -> list[bytes]:
        """Those in `exported` that are no patterns. Each must be defined, as if `-u` named it."""
        patterns = self.exported or []
        if not has_wildcards(text := b"".join(patterns)) and b"\\" not in text:
            return patterns
        return [each.replace(b"\\\\", b"\\") for each in patterns if not has_wildcards(each)]

    @property
    def order(self) -> list[tuple[bytes, bytes]]:
        """The lines of `-order_file` that apply: the name of an object, or nothing, and a symbol."""
        wanted = ("", self.arch.name if self.arch else "")
        return [(file, symbol) for architecture, file, symbol in self.order_lines if architecture in wanted]

    def targets_at_least(self, versions: tuple[str, ...]) -> bool:
        system = _SYSTEM_OF.get(self.platform, self.platform)
        return system not in _SYSTEMS or self.minimum_version >= parse_version(
            versions[_SYSTEMS.index(system)]
        )

    def _choose(self, chosen: bool | None, default: bool) -> bool:
        """For a feature that only linked images have."""
        return not self.is_relocatable and (default if chosen is None else chosen)
