"""Print a Markdown table of Ligate beside GNU ld, lld, mold and ld64 on the benchmark links.

Ligate is the one installed for the interpreter that runs this. Ratios are to the fastest peer. A fresh
link starts without an output file; the other figures are for links that replace one.
"""

import argparse
import os
import platform
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from bench.links.catalog import LINKS
from bench.timing import Cost, measure, median, time_linkers

LIGATE = "Ligate"
GNU_LD = "GNU ld"
PATIENCE_SECONDS = 20
HEADINGS = (
    "Link",
    "Wall (ms)",
    "CPU (ms)",
    "Peak (MiB)",
    "Peers (ms)",
    "Time",
    "Time, fresh",
    "CPU",
    "Memory",
)


def require_compiled_kernels() -> None:
    # Ask in another process: this one's size is the floor of every memory figure.
    probe = "import sys; from ligate.core.buffers import COMPILED; sys.exit(not COMPILED)"
    if subprocess.run([sys.executable, "-c", probe], check=False).returncode:
        sys.exit("Ligate's kernels are not compiled, so timing them means nothing: run `make build`")


def linkers_for(link: str, workloads: Path) -> dict[str, str]:
    scripts, peers = Path(sysconfig.get_path("scripts")), workloads / "bin"
    if not link.startswith("mac-"):
        return {
            LIGATE: f"{scripts}/ld.ligate",
            GNU_LD: "ld.bfd",
            "lld": f"{peers}/ld.lld",
            "mold": f"{peers}/mold",
        }
    linkers = {LIGATE: f"{scripts}/ld64.ligate", "ld64.lld": f"{peers}/ld64.lld"}
    return linkers | ({"ld64": f"{peers}/ld64"} if (peers / "ld64").exists() else {})


def version(linker: str) -> str:
    command = [linker, "-v" if linker.endswith(("/ld64", "/ld64.ligate")) else "--version"]
    lines = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT).splitlines()
    return next((line for line in lines if LIGATE in line), lines[0])  # ld64.ligate first poses as ld64.


def print_setting(linkers: dict[str, str], runs: int) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in cpuinfo if line.startswith("model name"))
    print(f"- Machine: {next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores")
    print(f"- Python: {platform.python_version()}")
    for name, linker in linkers.items():
        print(f"- {name}: {version(linker)}")
    if "ld64.lld" in linkers and "ld64" not in linkers:
        print("- ld64: left out, as installing it needs micromamba")
    print(f"- Figures: medians of {runs} runs, with a warm page cache")


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def objection(command: list[str], link: Path) -> str:
    """Why a peer is left out of a link's row, if it is."""
    with tempfile.TemporaryDirectory(dir=link.parent) as folder:
        whole = [*command, *link.read_text().splitlines(), "-o", f"{folder}/out"]
        with subprocess.Popen(whole, stderr=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                return "refuses" if process.wait(PATIENCE_SECONDS) else ""
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # mold links in a child
                return f"over {PATIENCE_SECONDS * 1000:,}"


def report_link(link: str, options: argparse.Namespace) -> Cost:
    """Print a link's row, and return Ligate's cost."""
    path = options.workloads / f"{link}.args"
    commands = {
        name: [linker, *(LINKS[link].lld_options if name.endswith("lld") else ())]
        for name, linker in linkers_for(link, options.workloads).items()
        if name != GNU_LD or LINKS[link].times_gnu_ld or options.gnu_ld
    }
    objections = {name: objection(commands[name], path) for name in commands if name != LIGATE}
    names = [name for name in commands if not objections.get(name)]
    if not names[1:]:
        sys.exit(f"every peer refuses {path}")
    (ours, *peers), (fresh, *fresh_peers) = (
        time_linkers(path, [commands[name] for name in names], options.runs, fresh=is_fresh, silent=True)
        for is_fresh in (False, True)
    )
    times = [f"{name} {cost.wall * 1e3:,.0f}" for name, cost in zip(names[1:], peers, strict=True)]
    best = min(peers)
    ratios = (
        ours.wall / best.wall,
        fresh.wall / min(fresh_peers).wall,
        ours.cpu / best.cpu,
        ours.mebibytes / best.mebibytes,
    )
    print_row(
        f"`{link}`",
        *(f"{figure:,.0f}" for figure in (ours.wall * 1e3, ours.cpu * 1e3, ours.mebibytes)),
        "; ".join(times + [f"{name} {why}" for name, why in objections.items() if why]),
        *(f"{ratio:.2f}" for ratio in ratios),
    )
    return ours


def describe_threads(link: str, options: argparse.Namespace) -> str:
    linker = linkers_for(link, options.workloads)[LIGATE]
    commands = [[linker, f"--threads={count}"] for count in (1, 2)]
    one, two = time_linkers(options.workloads / f"{link}.args", commands, options.runs)
    return (
        f"`{link}` is {one.wall / two.wall:.2f} times as fast on two threads as on one "
        f"({two.wall * 1e3:,.0f} ms against {one.wall * 1e3:,.0f} ms)."
    )


def describe_start_up(link: str, hello: Cost, runs: int) -> str:
    """Compare the smallest link with its floor, the interpreter's own start."""
    floor = median([measure([sys.executable, "-c", "pass"]) for _ in range(runs)]).wall
    return (
        f"`{link}` takes {hello.wall / floor:.2f} times `python -c pass` "
        f"({hello.wall * 1e3:.1f} ms against {floor * 1e3:.1f} ms)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder given to prepare-links and install-peers")
    parser.add_argument("--links", nargs="+", choices=LINKS, default=LINKS, metavar="LINK")
    parser.add_argument("--gnu-ld", action="store_true", help="time GNU ld on the large links too")
    parser.add_argument("--describe", action="store_true", help="only print what each link is")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.describe:
        print("| Link | What it is |\n| --- | --- |")
        for link in options.links:
            print_row(f"`{link}`", LINKS[link].summary)
        return
    require_compiled_kernels()

    linkers = [linkers_for(link, options.workloads) for link in options.links]
    print_setting({name: path for each in linkers for name, path in each.items()}, options.runs)
    print()
    print_row(*HEADINGS)
    print_row(*("---" if heading.startswith(("Link", "Peers")) else "---:" for heading in HEADINGS))
    notes = []
    for link in options.links:
        cost = report_link(link, options)
        if link.endswith("hello"):
            notes.append(describe_start_up(link, cost, options.runs))
        if link == "clang":
            notes.append(describe_threads(link, options))
    for note in notes:
        print(f"\n{note}")


if __name__ == "__main__":
    main()
