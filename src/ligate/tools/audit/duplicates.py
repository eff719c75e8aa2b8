"""One library, object or class in several images.

When a static library is linked into two images, the loader either merges the copies or does not.

- Merged, as in ELF by default, every use goes to the first copy. That works until both images' initializers
  construct the one object, and both register its destructor.
- Apart, as in a two-level namespace or under -Bsymbolic, each image has its own state. That works until one
  expects to see what the other did.

Copies that are hidden, have versions of their own or lie in plugins were kept apart on purpose, as far as
anyone can tell.
"""

from collections import Counter

from ligate.tools.api import Symbol
from ligate.tools.audit import conventions
from ligate.tools.audit.effects import Effects, can_release, state_of
from ligate.tools.audit.findings import HAZARD, NOTE, SHARE, WARNING, Finding, labels, subject
from ligate.tools.audit.groups import Group, find_groups
from ligate.tools.audit.likeness import is_function
from ligate.tools.inputs import ELF
from ligate.tools.process.images import Definition, Image, Place, Process, by_name

FOLLOWED_FUNCTIONS = 200


class Duplicates:
    """`explained` are the names that are copies of each other, and so no accident of naming."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._groups = list(find_groups(process))
        names = {name for each in self._groups for name in each.names}
        lookups = (it for each in process.images for it in each.lookups if it.symbol.name in names)
        self._bound = {(each.found.image, each.symbol.name) for each in lookups if each.found}
        self.explained = {name for each in self._groups if each.has_code for name in each.names}
        self.findings = [each for group in self._groups if (each := self._judge(group))]
        self.explained |= {
            it.name for each in self.findings if each.severity == HAZARD for it in each.symbols
        }

    def _judge(self, group: Group) -> Finding | None:
        names = set(group.names)
        is_merged = any(
            each.found and each.found.image is not image and each.symbol.name in image.exports
            for image in group.images
            for each in image.lookups
            if each.symbol.name in names
        )
        finding = (self._run_twice(group) if is_merged else None) or self._split(group)
        if finding or not group.has_code:
            return finding
        return self._merged(group) if is_merged else self._apart(group)

    def _run_twice(self, group: Group) -> Finding | None:
        """Two images' initializers, or their finalizers, work on the one copy that the loader chose."""
        chosen = (
            Definition(image, image.exports[name])
            for image, name in self._bound
            if name in group.variables and name in image.exports
        )
        objects = {each.place: each.symbol for each in chosen}
        ended: dict[Place, list[Image]] = {}
        begun: dict[Place, list[Image]] = {}
        followed = set(group.names)
        for image in group.images:
            start = Effects(image.initializers(), followed)
            released = {it for it in start.destructors.keys() & objects if can_release(start.destructors[it])}
            for place in released | _freed_for_good(image, start, followed):
                ended.setdefault(place, []).append(image)
            for place in start.written & objects.keys():
                begun.setdefault(place, []).append(image)
        for places, severity in ((ended, HAZARD), (begun, WARNING)):
            if twice := [place for place, images in places.items() if len(images) > 1]:
                symbols = sorted(
                    (objects[each] for each in twice if each in objects), key=lambda each: each.name
                )
                return _twice(
                    group, severity, symbols, [each for each in group.images if each in places[twice[0]]]
                )
        return None

    def _split(self, group: Group) -> Finding | None:
        """Two copies are in use, and each has variables of its own."""
        owners: dict[Image, list[Symbol]] = {}
        variables = {each.place for name in group.variables for each in group.definitions(name)}
        for image in filter(self._is_entered, group.images):
            used = group.in_use(image, self._bound)
            found = [each.symbol for each in used if each.symbol.name in group.variables]
            for each in [each for each in used if is_function(each)][:FOLLOWED_FUNCTIONS]:
                if any(place.image is image for place in state_of(each, variables)):
                    found.append(each.symbol)
            if found:
                owners[image] = found
        if len(owners) < 2:
            return None
        symbols = list(by_name(each for found in owners.values() for each in found).values())
        uses = Counter(each.name for found in owners.values() for each in found)
        symbols = [each for each in symbols if uses[each.name] > 1] or symbols
        is_separated = group.are_separated(symbols, list(owners))
        is_library = sum(any(it.kind == "function" for it in each) for each in owners.values()) > 1
        if not is_library and (is_separated or any(each.is_plugin for each in owners)):
            return None  # private variables that share a name, or what a host asks each plugin for
        is_separated |= all(each.is_plugin for each in owners)  # which is what RTLD_LOCAL asks for
        is_certain = not is_separated and (is_library or self._is_constructed(group, list(owners)))
        return Finding(
            HAZARD if is_certain else WARNING,
            "split-state",
            f"{labels(owners)} each use their own {subject(symbols)}" + ", with separate state" * is_library,
            "What one image stores, registers, locks or allocates there, the other does not see."
            + " That is harmless if they are meant to be independent." * (not is_certain),
            SHARE + " If the copies are meant to be private, hide them." * (not is_separated),
            list(owners),
            symbols,
        )

    def _is_entered(self, image: Image) -> bool:
        """A library to which no other image binds is idle, however much its code calls itself."""
        others = (each for each in self._process.images if each is not image)
        is_bound = any(it.found and it.found.image is image for each in others for it in each.lookups)
        return is_bound or image.is_plugin or image is self._process.main

    def _is_constructed(self, group: Group, images: list[Image]) -> bool:
        """Whether each has a C++ object by the same name, which the language forbids."""
        destroyed = {place for each in images for place in Effects(each.initializers()).destructors}
        return any(
            sum(each.place in destroyed for each in group.definitions(it)) > 1 for it in group.variables
        )

    def _merged(self, group: Group) -> Finding:
        return Finding(
            WARNING,
            "duplicate-library",
            f"{labels(group.images)} each hold a copy of {subject(group.symbols)}",
            f"The loader sends every use to the copy in {group.images[0].label}. That works only while the "
            "copies are of one version, and while each is found in one scope.",
            SHARE,
            group.images,
            group.symbols,
        )

    def _apart(self, group: Group) -> Finding | None:
        is_separated = group.are_separated(group.symbols, group.images)
        if is_separated and all(conventions.bare(group.images[0], it).startswith("_Z") for it in group.names):
            return None  # hidden inline functions, which look like any other
        size = sum(each.size for each in group.symbols) * (len(group.images) - 1)
        flag = "--exclude-libs" if self._process.format == ELF else "-hidden-l"
        return Finding(
            NOTE if is_separated or any(each.is_plugin for each in group.images) else WARNING,
            "duplicate-library",
            f"{labels(group.images)} each hold a copy of {subject(group.symbols)}",
            f"At least {size:,} bytes are repeated, and a fix to that code must reach every copy.",
            SHARE + f" Or hide the copies, with {flag}." * (not is_separated),
            group.images,
            group.symbols,
        )


def _freed_for_good(image: Image, start: Effects, followed: set[str]) -> set[Place]:
    """What is freed at exit by a function that changes no variable, and so would do the same again."""
    found: set[Place] = set()
    for each in [*image.finalizers(), *start.handlers]:
        end = Effects([each], followed)
        found |= set() if end.written else end.freed
    return found


def _twice(group: Group, severity: str, symbols: list[Symbol], images: list[Image]) -> Finding:
    what = subject(symbols) if symbols else f"the state behind {subject(group.symbols)}"
    if severity == HAZARD:
        kind, verb, end = (
            "destroyed-twice",
            "constructed and destroyed",
            "is released twice at exit: a double free",
        )
    else:
        kind, verb, end = "initialized-twice", "initialized", "loses what was stored in between"
    return Finding(
        severity,
        kind,
        f"{labels(images)} each define {what}: one object, {verb} twice",
        f"The loader merges them, but runs each image's initializers. It is set up again, and {end}.",
        SHARE + " If each image is meant to have its own, hide it.",
        images,
        symbols or group.symbols,
    )
