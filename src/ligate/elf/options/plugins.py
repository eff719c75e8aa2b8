"""Link-time optimization."""

from ligate.core.options import Option, no_effect


class PluginSettings:
    pass


TITLE = "Link-time optimization"
OPTIONS = [
    no_effect("--plugin FILE", "Only inputs made with -flto need it, and those are refused"),
    no_effect("--plugin-opt OPTION", "As --plugin"),
]
KEYWORDS: list[Option] = []
