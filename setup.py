"""Compile the kernels. All other packaging settings are in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent))

from buildkit.extensions import BuildKernels, kernel_extensions

setup(ext_modules=kernel_extensions(), cmdclass={"build_ext": BuildKernels})
