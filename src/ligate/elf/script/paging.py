"""The page breaks of the default layout, for when a script or an option only amends that layout."""

from ligate.core.buffers import align
from ligate.elf.script.evaluation import Evaluator
from ligate.elf.script.steps import ScriptOutput
from ligate.elf.script.values import MASK
from ligate.formats.elf import abi


class Pager:
    """Follows one pass. Inserted sections get no break, and so share the segment that they land in."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self.geometry = evaluator, evaluator.geometry
        self.settings = self.geometry.settings
        self.permissions = abi.PF_R | (0 if self.settings.rosegment else abi.PF_X)  # of the present segment
        self.segment_starts = dict(self.settings.segment_starts)

    def address_for(self, output: ScriptOutput, dot: int) -> int:
        """Where the next section may start, if the last one ended at `dot`."""
        evaluator, page_size = self.evaluator, self.geometry.page_size
        before, after = self.permissions, self.geometry.permissions(output)
        self.permissions = after
        is_in_relro = evaluator.relro.stop == MASK
        if is_in_relro and not output.starts_constant:
            dot = align(dot, page_size)
            evaluator.relro = range(evaluator.relro.start, dot)
        if before != after and self.settings.is_paged:
            dot = align(dot, page_size) + (
                0 if self.geometry.needs_new_page(before, after) else dot % page_size
            )
        if output.is_large:
            dot = self.segment_starts.pop("ldata-segment", dot)
        elif before & abi.PF_X and not output.flags & (abi.SHF_EXECINSTR | abi.SHF_WRITE):
            dot = self.segment_starts.pop("rodata-segment", dot)
        if output.starts_constant and not evaluator.relro and self.settings.relro and self.settings.is_paged:
            evaluator.relro = range(dot, MASK)
        return dot
