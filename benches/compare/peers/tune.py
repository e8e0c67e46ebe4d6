"""The benchmark's sweep in `cuprobe.tune`, for the source that is named. It prints JSON."""

import json
import sys

import numpy as np

import cuprobe

SIDE = 1024
SPACE = {
    "block_size_x": [16, 32],
    "block_size_y": [4, 8, 16],
    "ROWS": [1, 2, 4, 8],
    "COLUMNS": [1, 2, 4],
    "DEPTH": [8, 16],
}

a, b = np.random.default_rng(0).random((2, SIDE, SIDE), dtype=np.float32)
args = [np.zeros_like(a), a, b, SIDE]
block = "block_size_x, block_size_y"
tuning = cuprobe.tune(
    sys.argv[1], "matmul", args, SPACE, expect={0: a @ b}, block=block, grid="persistent"
)
runs = [{"params": run.params, "ms": run.ms, "kernel": run.kernel} for run in tuning[0].runs]
print(json.dumps({"runs": runs, "best": tuning.best.params}))
