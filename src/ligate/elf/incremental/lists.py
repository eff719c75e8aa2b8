"""Sections that the program reads as one list, such as `.init_array` or one that `__start_NAME` marks.

They allow no gap and no other order. So each fresh file that contributes to any must stand, in load order,
where a file that is gone stood, and have sections of the same shapes.
"""

from ligate.core.errors import printable
from ligate.core.incremental import Unpatchable
from ligate.elf.incremental.baseline import shape_of
from ligate.elf.incremental.binding import Binding
from ligate.elf.incremental.changes import Changes
from ligate.elf.incremental.facts import ORDERED, Region
from ligate.elf.incremental.placing import Placement

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.elf.incremental.facts import Shape

END = -1


def place_in_lists(
    changes: Changes, binding: Binding, placement: Placement, regions: list[Region]
) -> "dict[int, list[tuple[Shape, int]]]":
    """Return the new value of `Facts.ordered`."""
    sections, old = binding.sections, changes.facts.ordered
    for slot in binding.orphans:
        if (region := regions[changes.ledger.region[slot]]).manner == ORDERED:
            raise _refusal(region)
    new = {binding.number[file]: own for file, own in placement.ordered.items()}
    before = [file for file in changes.facts.loaded if file in old]
    after = [file for file in changes.loaded if file in old or file in new]
    new_shapes = {
        file: [shape_of(sections, each, placement.region[sections.output[each]]) for each in own]
        for file, own in new.items()
    }

    def shapes_of(file: int) -> "list[Shape]":
        return new_shapes.get(file) or [shape for shape, _ in old.get(file, [])]

    ordered = dict(old)
    for predecessor, file in zip([*before, END], [*after, END], strict=False):
        if predecessor == file:
            continue
        if not (file in new and predecessor in changes.gone and shapes_of(file) == shapes_of(predecessor)):
            nearest = (shapes_of(file) or shapes_of(predecessor))[0][0]
            raise _refusal(regions[min(_reshaped(shapes_of, before, after), default=nearest)])
        ordered[file] = ordered.pop(predecessor)
        for section, (shape, offset) in zip(new[file], ordered[file], strict=True):
            placement.put(section, offset, shape[2])
    return ordered


def _reshaped(shapes_of: "Callable[[int], list[Shape]]", before: list[int], after: list[int]) -> list[int]:
    """The regions whose sections are not of the same shapes in the same order."""

    def part(files: list[int], region: int) -> "list[Shape]":
        return [shape for file in files for shape in shapes_of(file) if shape[0] == region]

    regions = {shape[0] for file in before + after for shape in shapes_of(file)}
    return [region for region in regions if part(before, region) != part(after, region)]


def _refusal(region: Region) -> Unpatchable:
    return Unpatchable(f"{printable(region.name)} has another size or order")
