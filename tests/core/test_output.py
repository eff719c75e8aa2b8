"""The output file, where the system is less helpful than usual."""

import errno
import os

import pytest

from ligate.core.output import OutputFile


@pytest.mark.parametrize("is_there", [False, True])
def test_output_is_copied_where_links_are_forbidden(tmp_path, monkeypatch, is_there):
    def forbid(*_, **__):
        raise OSError(errno.EPERM, "forbidden")

    monkeypatch.setattr(os, "link", forbid)
    path = tmp_path / "out"
    if is_there:
        path.write_bytes(b"old")
    with OutputFile(str(path), 6, executable=True) as file:
        file.write(2, b"new")
    assert path.read_bytes() == b"\0\0new\0"
    assert os.access(path, os.X_OK)
    assert os.listdir(tmp_path) == ["out"]
