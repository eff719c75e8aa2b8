"""What the command line asks for."""

from ligate.elf.options import (
    general,
    inputs,
    layout,
    loader,
    output,
    plugins,
    relocation,
    shrinking,
    symbols,
)

TOPICS = [general, inputs, output, symbols, layout, relocation, loader, shrinking, plugins]


class Settings(
    general.GeneralSettings,
    inputs.InputSettings,
    output.OutputSettings,
    symbols.SymbolSettings,
    layout.LayoutSettings,
    relocation.RelocationSettings,
    loader.LoaderSettings,
    shrinking.ShrinkingSettings,
    plugins.PluginSettings,
):
    @property
    def entry_name(self) -> str:
        return self.entry or ("" if self.shared or self.relocatable else "_start")
