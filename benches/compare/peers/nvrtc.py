"""Compiles the benchmark's variants with NVRTC, as the peers do. It prints their CPU milliseconds.

Its arguments are the library, the source, the toolkit's headers, and how many variants to skip
after each.
"""

import ctypes
import itertools
import sys
import time
from pathlib import Path

SPACE = {
    "block_size_x": [16, 32],
    "block_size_y": [4, 8, 16],
    "ROWS": [1, 2, 4, 8],
    "COLUMNS": [1, 2, 4],
    "DEPTH": [8, 16],
}

library, source, headers, skipped = sys.argv[1:]
nvrtc, text = ctypes.CDLL(library), Path(source).read_bytes()


def compile_variant(values: tuple[int, ...]) -> None:
    flags = [f"-D{name}={value}" for name, value in zip(SPACE, values, strict=True)]
    flags += ["-arch=sm_90a", "-std=c++17", f"-I{headers}", f"-I{headers}/cccl"]
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"matmul.cu", 0, None, None)
    words = (ctypes.c_char_p * len(flags))(*map(str.encode, flags))
    if nvrtc.nvrtcCompileProgram(program, len(flags), words):
        sys.exit(f"NVRTC does not compile {flags}")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


points = list(itertools.product(*SPACE.values()))[:: int(skipped) + 1]
started = time.process_time()
for point in points:
    compile_variant(point)
print((time.process_time() - started) * 1e3 / len(points))
