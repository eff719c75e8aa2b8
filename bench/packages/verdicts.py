"""Read the log of a test run: the names of the tests that passed, and of those that failed."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """Two patterns, each of which captures a test's name. A skipped test matches neither."""

    passed: str
    failed: str

    def read(self, log: str) -> tuple[set[str], set[str]]:
        failed = set(re.findall(self.failed, log, re.MULTILINE))
        return set(re.findall(self.passed, log, re.MULTILINE)) - failed, failed


# DejaGnu and the `check` function of the recipes print the same words.
AUTOMAKE = Style(r"^(?:PASS|XFAIL): (.+)", r"^(?:FAIL|XPASS|ERROR|UNRESOLVED): (.+)")
CTEST = Style(r"Test +#\d+: (\S+) \.* +Passed", r"Test +#\d+: (\S+) \.* *(?:\*\*\*(?!Skipped)|[A-OQ-Z])")
MESON = Style(r"^ *\d+/\d+ (.+?) +(?:OK|EXPECTEDFAIL) ", r"^ *\d+/\d+ (.+?) +(?:FAIL|TIMEOUT|ERROR) ")
SQLITE = Style(r"^(\S+)\.\.\. Ok$", r"^! (\S+) (?:expected|got)")
UNITTEST = Style(
    r"^\w+ \((\S+)\)(?:\n.*)?? \.\.\. (?:ok|expected failure)$", r"^(?:FAIL|ERROR): \w+ \((\S+)\)"
)
