"""Each patch appends a layer to the unwind tables, the debug information and the symbols' names.

The next edit is most often to the same file. Then the top layer is stale as a whole, and is peeled off.
"""

from ligate.elf.frames import TERMINATOR_SIZE
from ligate.elf.incremental.editing import Editor
from ligate.elf.incremental.facts import APPENDED, Facts
from ligate.elf.incremental.silencing import PADDING_ABBREVIATION, silence


class Layers:
    def __init__(self, facts: Facts, editor: Editor, loaded: set[int]) -> None:
        self._facts, self._editor = facts, editor
        self._layers, self._abbreviation = list(facts.layers), facts.padding_abbreviation
        while self._layers and loaded.isdisjoint(self._layers[-1][0]):
            for index, size in self._layers.pop()[1].items():
                editor.regions[index].size = size
        if self._abbreviation < 0 and any(region.name == b".debug_abbrev" for region in editor.regions):
            self._abbreviation = editor.append(editor[b".debug_abbrev"], PADDING_ABBREVIATION)
        self._sizes = {
            index: region.size
            for index, region in enumerate(editor.regions)
            if region.manner == APPENDED or region.name == b".strtab"
        }

    def silence(self, vacated: dict[int, dict[int, int]]) -> None:
        """Deal with the stale records that were not peeled off."""
        editor = self._editor
        for index, size in self._sizes.items():
            for offset, extent in vacated.get(index, {}).items():
                if offset + TERMINATOR_SIZE < size:
                    silence(editor, editor.regions[index], offset, extent, self._abbreviation)
        if editor.has(b".eh_frame"):
            frames = editor[b".eh_frame"]
            editor.write(frames, frames.size - TERMINATOR_SIZE, bytes(TERMINATOR_SIZE))

    def record(self, owners: set[int]) -> None:
        """`owners` are the files that need what this patch appends."""
        self._facts.layers = [*self._layers, (sorted(owners), self._sizes)]
        self._facts.padding_abbreviation = self._abbreviation
