"""Choose the memory regions of each section, and keep count of how full they are."""

from ligate.core.errors import printable
from ligate.elf.script.evaluation import Area, Evaluator
from ligate.elf.script.steps import ScriptOutput
from ligate.formats.elf import abi


def _accepts(area: Area, output: ScriptOutput) -> bool:
    assert area.region
    has = {"a", "w" if output.flags & abi.SHF_WRITE else "r"}
    has |= {"x"} if output.flags & abi.SHF_EXECINSTR else set()
    has |= {"i"} if output.type != abi.SHT_NOBITS else set()
    return not has.isdisjoint(area.region.accepts) and has.isdisjoint(area.region.refuses)


class Regions:
    """Follows one pass."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.anywhere = Area(None)
        for area in evaluator.areas.values():
            area.used, area.most_used, area.latest = 0, 0, None
        self.chosen: dict[ScriptOutput, tuple[Area, Area | None]] = {}
        self.previous: ScriptOutput | None = None  # the latest section that takes memory

    def choose(self, output: ScriptOutput) -> tuple[Area, Area | None]:
        """The region where a section runs, and any where the script has it stored."""
        model = output.follows or output
        if model not in self.chosen:
            self.chosen[output] = self._described(output)
        return self.chosen.setdefault(output, self.chosen.get(model, (self.anywhere, None)))

    def _described(self, output: ScriptOutput) -> tuple[Area, Area | None]:
        description, areas = (output.follows or output).description, self.evaluator.areas
        for name in (description.region, description.load_region):
            if name and name not in areas:
                raise description.place.error(f"there is no memory region {printable(name)}")
        area, load_area = areas.get(description.region), areas.get(description.load_region)
        if description.address or output.name in self.evaluator.geometry.settings.section_starts:
            return area or self.anywhere, load_area
        if not area and output.flags & abi.SHF_ALLOC:
            area = load_area or next((each for each in areas.values() if _accepts(each, output)), None)
            if areas and not area and output.size:
                self.evaluator.complain(output.place, f"no memory region takes {printable(output.name)}")
        area = area or self.anywhere
        if description.region and not load_area and not description.load_address and self.previous:
            earlier_area, earlier_load_area = self.chosen[self.previous]
            load_area = earlier_load_area if earlier_area is area else None
        return area, load_area

    def occupy(self, output: ScriptOutput) -> None:
        area, load_area = self.chosen[output]
        self._take(output, area, output.address, 0 if output.is_tbss else output.size)
        if load_area and load_area is not area and output.type != abi.SHT_NOBITS:
            self._take(output, load_area, output.load_address, output.size)
        self.previous, area.latest = output, area.latest if load_area else output

    def _take(self, output: ScriptOutput, area: Area, address: int, size: int) -> None:
        was_full = area.most_used > area.length
        area.used = address + size - area.origin
        area.most_used = max(area.most_used, area.used)
        if area.region and (address < area.origin or (area.most_used > area.length and not was_full)):
            name, region = printable(output.name), printable(area.region.name)
            self.evaluator.complain(
                output.place, f"{name}, at {address:#x}, does not fit in the region {region}"
            )
