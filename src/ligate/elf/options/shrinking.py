"""Smaller code, and smaller or faster debug information."""

from ligate.core.options import Option


class ShrinkingSettings:
    pass


TITLE = "Folding and debug information"
OPTIONS: list[Option] = []
KEYWORDS: list[Option] = []
