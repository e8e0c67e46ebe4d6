"""The benchmark's sweep in Kernel Tuner, for the source that is named.

It prints each point's milliseconds as JSON.
grids.json has the grid of each point, so that both tuners time the same launches.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import kernel_tuner
import numpy as np

SIDE = 1024
SPACE = {
    "block_size_x": [16, 32],
    "block_size_y": [4, 8, 16],
    "ROWS": [1, 2, 4, 8],
    "COLUMNS": [1, 2, 4],
    "DEPTH": [8, 16],
}


def label(params: Mapping[str, object]) -> str:
    return ",".join(str(params[name]) for name in SPACE)


grids = json.loads(Path("grids.json").read_text())
a, b = np.random.default_rng(0).random((2, SIDE, SIDE), dtype=np.float32)
runs, _ = kernel_tuner.tune_kernel(
    "matmul",
    Path(sys.argv[1]).read_text(),
    lambda params: (grids[label(params)], 1),
    [np.zeros_like(a), a, b, np.int32(SIDE)],
    SPACE,
    grid_div_x=[],
    grid_div_y=[],
    answer=[a @ b, None, None, None],
    atol=0.1,
    lang="cupy",
    compiler_options=["-std=c++17"],
    iterations=7,
    quiet=True,
)
print(json.dumps({label(run): float(run["time"]) for run in runs}))
