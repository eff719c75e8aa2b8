"""Fetch Debian packages, through lists that leave the system's apt settings alone."""

import shutil
import subprocess
from pathlib import Path

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def fetch(name: str, work: Path) -> Path:
    """The unpacked and patched source. Its folder's name ends in the upstream version."""
    folder = work / name / "source"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        _run([*_private_apt(work / "apt"), "--only-source", "source", name], partial)
        partial.rename(folder)
    return next(path for path in folder.iterdir() if path.is_dir())


def unpack_binary(name: str, architecture: str, work: Path, folder: Path) -> None:
    """Put the files of a binary package, which may be for another machine, in an empty folder."""
    _run([*_private_apt(work / f"apt-{architecture}", architecture), "download", name], folder)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        package.unlink()


def _private_apt(folder: Path, architecture: str = "") -> list[str]:
    """The command for the binary packages of an architecture, or else for sources."""
    places = {
        "Etc::SourceList": folder / "sources.list",
        "Etc::SourceParts": folder / "parts",
        "State::Lists": folder / "lists",
        "State::status": "/dev/null",  # or apt asks for the versions that are installed
        "Cache": folder / "cache",
    }
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={place}" for key, place in places.items())]
    if architecture:
        apt += [f"-oAPT::Architecture={architecture}", f"-oAPT::Architectures={architecture}"]
    kind, index = ("deb", "Packages") if architecture else ("deb-src", "Sources")
    if not any(folder.glob(f"lists/*{index}*")):
        for each in ("parts", "lists/partial", "cache"):
            (folder / each).mkdir(parents=True, exist_ok=True)
        (folder / "sources.list").write_text(f"{kind} [signed-by={KEYRING}] {_mirror()} main\n")
        _run([*apt, "update"], folder)
    return apt


def _mirror() -> str:
    """The address and the release from which this system installs."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", "Label: Debian"]
    known = subprocess.check_output(query, text=True).splitlines()
    if not known:
        raise OSError("apt knows no Debian mirror: run apt-get update")
    return min(known, key=len)  # bookworm, not bookworm-updates


def _run(command: list[str], folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise OSError(f"apt-get failed: {result.stderr.strip()}")
