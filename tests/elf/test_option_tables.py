"""The option tables cover the other linkers' options, once each, and the manual follows the tables."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from ligate.core.options import REFUSED
from ligate.elf.command import all_topics

pytestmark = pytest.mark.ligate_only

ROOT = Path(__file__).parents[2]
OPTIONS = [option for topic in all_topics() for option in topic.OPTIONS]
NAMES = [name.lstrip("-") for option in OPTIONS for name in option.names]
KEYWORDS = [name for topic in all_topics() for keyword in topic.KEYWORDS for name in keyword.names]


def test_no_name_is_in_two_rows():
    assert [name for names in (NAMES, KEYWORDS) for name, count in Counter(names).items() if count > 1] == []


def test_manual_is_up_to_date(toolchain):
    page = toolchain.run(sys.executable, ROOT / "scripts/options_page.py").check().stdout
    assert page == (ROOT / "docs/options.md").read_text(), "run scripts/options_page.py"


@pytest.mark.parametrize("peer", ["ld.bfd", "ld.lld-19"])
def test_every_option_of_a_peer_is_known(toolchain, peer):
    text = toolchain.run(peer, "--help").check().stdout.partition("\ni386pe")[0]
    spellings = " ".join(re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE))
    keywords = set(re.findall(r"-z ([a-z][\w-]*\w)(?![\w{-])", spellings))
    names = set(re.findall(r"(?:^|, | (?=--))--?([A-Za-z][\w-]*\w|[A-Za-z])", spellings)) - {
        "z",
        "lto-O",
        "lto-CGO",
    }
    assert sorted(names - set(NAMES)) == []
    assert sorted(keywords - set(KEYWORDS)) == []


def test_refused_option_is_named_with_a_reason(toolchain):
    refused = [option for option in OPTIONS if option.status == REFUSED]
    words = [word for option in refused for word in [option.names[0], "x"][: 1 + option.takes_value]]
    messages = toolchain.ld_error(*words)
    for option in refused:
        assert f"{option.names[0]} is not supported: {option.help}" in messages
