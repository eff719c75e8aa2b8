"""The time that each pass takes."""

import sys
import time


class Stopwatch:
    def __init__(self) -> None:
        self.started = self.previous = time.perf_counter()
        self.laps: list[tuple[str, float]] = []

    def lap(self, name: str) -> None:
        """Note that the pass called `name` has just ended."""
        now = time.perf_counter()
        self.laps.append((name, now - self.previous))
        self.previous = now

    def report(self) -> None:
        for name, seconds in [*self.laps, ("total", self.previous - self.started)]:
            print(f"{name:28}{seconds * 1e3:9.1f} ms", file=sys.stderr)
