"""A search of 30 s against one of 300 s by Kernel Tuner, and then the two winners in turn."""

import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np

import cuprobe

SIDE = 2048
SPACE = {
    "block_size_x": [8, 16, 32, 64],
    "block_size_y": [2, 4, 8, 16, 32],
    "ROWS": [1, 2, 4, 8, 16],
    "COLUMNS": [1, 2, 4, 8],
    "DEPTH": [4, 8, 16, 32, 64],
    "loop_unroll_factor_k": [1, 2, 4, 8],
    "PADDING": [0, 1, 4],
}
WHERE = [
    "block_size_x * block_size_y >= 64",
    "block_size_x * block_size_y <= 1024",
    "block_size_y * ROWS * (DEPTH + PADDING) + DEPTH * block_size_x * COLUMNS <= 12288",
]
SOURCE = Path("plain.cu").read_text().replace("DEPTH + 1", "DEPTH + PADDING")
SOURCE = SOURCE.replace("unroll 4", "unroll loop_unroll_factor_k")

a, b = np.random.default_rng(0).random((2, SIDE, SIDE), dtype=np.float32)
args, product = [np.zeros_like(a), a, b, np.int32(SIDE)], a @ b


def tiles(point: Mapping[str, int]) -> int:
    threads = point["block_size_x"] * point["block_size_y"]
    return SIDE * SIDE // (threads * point["ROWS"] * point["COLUMNS"])


def peer(space: Mapping[str, list[int]], **options: Any) -> list[dict[str, Any]]:
    runs, _ = kernel_tuner.tune_kernel(
        "matmul",
        SOURCE,
        lambda point: (tiles(point), 1),
        args,
        space,
        grid_div_x=[],
        grid_div_y=[],
        lang="cupy",
        quiet=True,
        **options,
    )
    return [run for run in runs if isinstance(run.get("time"), float | np.floating)]


warnings.simplefilter("ignore")
started = time.monotonic()
options: dict[str, Any] = {"block": "block_size_x, block_size_y", "grid": tiles, "where": WHERE}
ours = cuprobe.tune(SOURCE, "matmul", args, SPACE, expect={0: product}, budget=30, **options)[0]
assert ours.best
print(f"cuprobe tried {len(ours.runs)} of {ours.points} in {time.monotonic() - started:.1f} s.")
print(ours.best.params, ours.best.ms)

started = time.monotonic()
limits = {"time_limit": 300, "max_fevals": 2000}
runs = peer(SPACE, restrictions=WHERE, strategy="adaptive_tabu_greywolf", strategy_options=limits)
theirs = min(runs, key=lambda run: run["time"])
count = len({tuple(run[name] for name in SPACE) for run in runs})
print(f"Kernel Tuner tried {count} in {time.monotonic() - started:.1f} s.")
print({name: theirs[name] for name in SPACE}, theirs["time"])

winners = [{name: [best[name]] for name in SPACE} for best in (ours.best.params, theirs)]
times = [[np.median(peer(it, iterations=100)[0]["times"]) for it in winners] for _ in range(3)]
our_ms, their_ms = np.median(times, axis=0)
print(f"As Kernel Tuner times them, ours takes {our_ms:.4f} ms and its own {their_ms:.4f}.")
