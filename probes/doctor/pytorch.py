"""Describes PyTorch, builds an extension with it, or loads that extension.

Usage: pytorch.py describe|build|load [ORDINAL]
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import shutil
import sys
import sysconfig

import torch


def describe(device: str | None) -> None:
    print("version", torch.__version__)
    print("cuda", torch.version.cuda or "")
    print("library", os.path.join(os.path.dirname(torch.__file__), "lib", "libtorch_cuda.so"))
    if device:
        ones = torch.ones(8, 8, device=device)
        if (ones @ ones).sum().item() != 512:
            sys.exit("error: a matrix product is wrong")


def check_needs() -> None:
    """Says which of the things that extensions are built with are missing."""
    print("python", sysconfig.get_python_version())
    if not importlib.util.find_spec("setuptools"):
        print("lacks setuptools")
    if not shutil.which("ninja"):
        print("lacks ninja")


def build() -> None:
    check_needs()
    from setuptools import setup
    from torch.utils import cpp_extension

    print("home", cpp_extension.CUDA_HOME or "", flush=True)
    sources = ["extension_module.cpp", "extension.cu"]
    setup(
        name="extension",
        ext_modules=[cpp_extension.CUDAExtension("extension", sources)],
        cmdclass={"build_ext": cpp_extension.BuildExtension},
        script_args=["build_ext", "--inplace"],
    )


def load(device: str | None) -> None:
    importlib.import_module("extension")
    if device:
        torch.cuda.set_device(device)
        value = torch.ones(1, device=device)
        torch.ops.cuprobe_doctor.add_one(value)
        if value.item() != 2:
            sys.exit("error: the extension's result is wrong")


device = f"cuda:{sys.argv[2]}" if len(sys.argv) > 2 else None
if sys.argv[1] == "describe":
    describe(device)
elif sys.argv[1] == "build":
    build()
else:
    load(device)
