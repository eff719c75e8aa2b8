"""What any linker needs to patch its last output: the cache, change detection, space and safe writing."""


class Unpatchable(Exception):
    """The link must be done in full. The argument says why, for `--verbose`."""
