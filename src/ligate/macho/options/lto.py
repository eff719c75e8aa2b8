"""Link-time optimization."""

from ligate.core.options import flag, number, repeated, setting


class LtoSettings:
    lto_library = ""
    lto_object_path = ""
    lto_cache_path = ""
    lto_prune_interval: int | None = None
    lto_prune_after: int | None = None
    lto_cache_percentage: int | None = None
    lto_cpu = ""
    saves_temporaries = False

    def __init__(self) -> None:
        super().__init__()
        self.llvm_options: list[str] = []


def _up_to(limit: int, text: str) -> int:
    if number(text) > limit:
        raise ValueError("out of range")
    return number(text)


def _seconds(text: str) -> int:
    return _up_to(0x7FFFFFFF, text)


TITLE = "Link-time optimization"
OPTIONS = [
    setting("-lto_library PATH", "lto_library", "Compile bitcode with this libLTO"),
    setting("-object_path_lto PATH", "lto_object_path", "Keep the generated object, or a folder of them"),
    setting("-cache_path_lto FOLDER", "lto_cache_path", "Cache ThinLTO's objects"),
    setting(
        "-prune_interval_lto SECONDS",
        "lto_prune_interval",
        "How often to prune that cache; -1 for never",
        lambda text: -1 if text == "-1" else _seconds(text),
    ),
    setting("-prune_after_lto SECONDS", "lto_prune_after", "How long an unused entry stays", _seconds),
    setting(
        "-max_relative_cache_size_lto PERCENT",
        "lto_cache_percentage",
        "How much of the free space the cache may take",
        lambda text: _up_to(100, text),
    ),
    repeated("-mllvm OPTION", "llvm_options", "Pass an option to LLVM"),
    setting("-mcpu NAME", "lto_cpu", "Generate code for this processor"),
    flag(
        "-save-temps", "saves_temporaries", True, "Keep the merged bitcode and the objects beside the output"
    ),
]
