"""Imports one framework and, if there is a GPU, computes with it.

Usage: python_proofs.py FRAMEWORK [ORDINAL]

Each step leaves `STEP.json`, with what it found or its error, and the libraries that were loaded.
For torch, `extensions.json` lists the libraries to load and the modules to import besides.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import json
import os
import shutil
import sys
import sysconfig
import traceback
from collections.abc import Callable
from functools import partial
from importlib import metadata

ORDINAL = int(sys.argv[2]) if len(sys.argv) > 2 else None


def require(is_right: bool, complaint: str) -> None:
    if not is_right:
        raise RuntimeError(complaint)


def step(name: str, action: Callable[[], str]) -> bool:
    found, error = "", None
    try:
        found = action()
    except Exception:
        error = traceback.format_exc()
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        loaded = sorted(
            {line[line.index("/") :].rstrip() for line in maps if ".so" in line and "/" in line}
        )
    with open(f"{name}.json", "w", encoding="utf-8") as output:
        json.dump({"found": found, "error": error, "loaded": loaded}, output)
    return error is None


def in_child(name: str, action: Callable[[], str]) -> None:
    """A fork shares the import, which takes seconds, and keeps a crash from the other steps."""
    child = os.fork()
    if child == 0:
        step(name, action)
        os._exit(0)
    os.waitpid(child, 0)


def import_torch() -> str:
    import torch

    # It compares the cuDNN that loads with the one that it was built for.
    torch.backends.cudnn.version()
    if importlib.util.find_spec("numpy"):
        torch.ones(1).numpy()
    return "imports"


def run_torch() -> str:
    import torch

    ones = torch.ones(8, 8, device=f"cuda:{ORDINAL}")
    require((ones @ ones).sum().item() == 512, "a matrix product is wrong")
    if not torch.backends.cudnn.is_available():
        return "multiplies matrices"
    image = ones.reshape(1, 1, 8, 8)
    # `conv2d` could take a kernel of PyTorch's own instead.
    result = torch.cudnn_convolution(image, image, (0, 0), (1, 1), (1, 1), 1, False, False, False)
    require(result.item() == 64, "a convolution is wrong")
    return "multiplies matrices and convolves with cuDNN"


def triton() -> str:
    import torch

    if ORDINAL is not None:
        if torch.cuda.get_device_capability(ORDINAL) < (8, 0):
            return "is not tried, as it supports no GPU before Ampere"
        torch.cuda.set_device(ORDINAL)
        value = torch.ones(1, device="cuda")
        importlib.import_module("triton_kernel").add_one[(1,)](value)
        require(value.item() == 2, "a Triton kernel's result is wrong")
        return "compiles and runs a kernel"
    # It builds a module in C at its first launch.
    importlib.import_module("triton")
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    require(any(map(shutil.which, compilers)), "Failed to find C compiler. Please specify via CC")
    header = os.path.join(sysconfig.get_path("include"), "Python.h")
    require(os.path.exists(header), "fatal error: Python.h: No such file or directory")
    return "imports, and has a C compiler"


def load_extension(target: str) -> str:
    if os.path.isabs(target):
        ctypes.CDLL(target, os.RTLD_NOW)
    else:
        importlib.import_module(target)
    return "loads"


def prove_torch() -> None:
    if not step("torch", import_torch):
        return
    with open("extensions.json", encoding="utf-8") as listed:
        for index, target in enumerate(json.load(listed)):
            in_child(f"extension-{index}", partial(load_extension, target))
    if ORDINAL is not None:
        os.remove("torch.json")
        step("torch", run_torch)
    # Asking for cuDNN's version has started CUDA, which a fork could not use.
    if importlib.util.find_spec("triton"):
        with open("triton.json", "w", encoding="utf-8") as output:
            json.dump({"found": "", "error": "it crashed", "loaded": []}, output)
        step("triton", triton)


def jax() -> str:
    import jax

    for plugin in ("jax_cuda12_plugin", "jax_cuda13_plugin"):
        if importlib.util.find_spec(plugin):
            own, wanted = metadata.version(plugin), metadata.version("jaxlib")
            require(own == wanted, f"{plugin} {own} is not for jaxlib {wanted}, which ignores it")
            # JAX opens each library at its first use, and falls back to the CPU if it cannot.
            versions = importlib.import_module(f"{plugin}._versions")
            for library in ("cudnn", "cublas", "cufft", "cusolver", "cusparse"):
                getattr(versions, f"{library}_get_version", int)()
    if ORDINAL is None:
        return "imports, and finds its libraries"
    with jax.default_device(jax.devices("cuda")[ORDINAL]):
        ones = jax.numpy.ones((8, 8))
        require((ones @ ones).sum() == 512, "a matrix product is wrong")
        image = ones.reshape(1, 1, 8, 8)
        require(jax.lax.conv(image, image, (1, 1), "VALID").sum() == 64, "a convolution is wrong")
    return "multiplies matrices and convolves"


def cupy() -> str:
    import cupy

    cupy.cuda.nvrtc.getVersion()
    if ORDINAL is None:
        return "imports, and finds NVRTC"
    with cupy.cuda.Device(ORDINAL):
        ones = cupy.ones((8, 8), "float32")
        require((ones @ ones + 1).get().sum() == 576, "a matrix product is wrong")
    return "compiles a kernel and multiplies matrices"


def onnxruntime() -> str:
    import numpy
    import onnxruntime
    from onnxruntime import datasets

    cuda = "CUDAExecutionProvider"
    require(cuda in onnxruntime.get_available_providers(), f"{cuda} is not available")
    if ORDINAL is None:
        return "imports, and has a provider for CUDA"
    # It finds the libraries of NVIDIA's wheels only once they are loaded.
    if hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()
    providers = [(cuda, {"device_id": ORDINAL})]
    session = onnxruntime.InferenceSession(
        datasets.get_example("sigmoid.onnx"), providers=providers
    )
    require(cuda in session.get_providers(), "it falls back to the CPU")
    session.disable_fallback()
    result = session.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})[0]
    require(result.sum() == 30, "a model's result is wrong")
    return "runs a model after preload_dlls()"


if sys.argv[1] == "torch":
    prove_torch()
else:
    step(sys.argv[1], {"jax": jax, "cupy": cupy, "onnxruntime": onnxruntime}[sys.argv[1]])
# Tearing a framework down takes longer than its proof.
sys.stderr.flush()
os._exit(0)
