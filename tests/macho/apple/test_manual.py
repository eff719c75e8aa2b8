"""The option tables against the manual of Apple's ld64."""

import re

import pytest

from ligate.macho.command import all_topics

pytestmark = pytest.mark.needs_apple


def test_every_option_of_the_manual_is_known_with_its_values(mac):
    (manual,) = mac.workloads.glob("apple/share/man/man1/*ld-classic.1")
    known = {name: option for topic in all_topics() for option in topic.OPTIONS for name in option.names}
    entries = re.findall(r"^\.+It Fl (\S+)(.*)", manual.read_text(), re.MULTILINE)
    counts = {f"-{name}": sum(word not in ("Ar", "Ns") for word in rest.split()) for name, rest in entries}
    assert len(counts) > 200
    assert {name: len(known[name].values) if name in known else None for name in counts} == counts
