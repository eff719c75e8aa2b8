"""What the command line asks for."""

import os

from ligate.elf.options import (
    exports,
    general,
    inputs,
    layout,
    loader,
    output,
    plugins,
    relocation,
    reports,
    shrinking,
    symbols,
)

TOPICS = [general, inputs, output, symbols, exports, layout, relocation, loader, shrinking, plugins, reports]


class Settings(
    general.GeneralSettings,
    inputs.InputSettings,
    output.OutputSettings,
    symbols.SymbolSettings,
    exports.ExportSettings,
    reports.ReportSettings,
    layout.LayoutSettings,
    relocation.RelocationSettings,
    loader.LoaderSettings,
    shrinking.ShrinkingSettings,
    plugins.PluginSettings,
):
    @property
    def entry_name(self) -> str:
        return self.entry or ("" if self.shared or self.relocatable else "_start")

    @property
    def own_name(self) -> bytes:
        return os.fsencode(self.soname or os.path.basename(self.output))

    @property
    def reports_undefined(self) -> bool:
        return not self.shared if self.undefined_is_error is None else self.undefined_is_error

    @property
    def reports_library_undefined(self) -> bool:
        return not self.shared if self.library_undefined_is_error is None else self.library_undefined_is_error
