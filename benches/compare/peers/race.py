"""A search of 30 s against one of 300 s by Kernel Tuner, and then the two winners in turn."""

import subprocess
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cupy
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


def compiled(point: Mapping[str, int], compiler: str, arch: str) -> Any:
    """The kernel as cuprobe builds it, with nvcc, or as Kernel Tuner does, with NVRTC."""
    text = "".join(f"constexpr int {name} = {point[name]};\n" for name in SPACE) + SOURCE
    if compiler == "NVRTC":
        return cupy.RawKernel(text, "matmul", options=("--std=c++11",))
    stem = "-".join(str(point[name]) for name in SPACE)
    Path(f"{stem}.cu").write_text(text)
    subprocess.run(["nvcc", "-cubin", f"-arch={arch}", f"{stem}.cu"], check=True)
    return cupy.RawModule(path=f"{stem}.cubin").get_function("matmul")


def launch_ms(kernel: Any, point: Mapping[str, int], on_gpu: tuple[Any, ...]) -> float:
    """With L2 left warm, as Kernel Tuner has it."""
    block = (point["block_size_x"], point["block_size_y"])
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    # The first launch keeps the GPU busy while the second is queued.
    kernel((tiles(point),), block, on_gpu)
    start.record()
    kernel((tiles(point),), block, on_gpu)
    end.record()
    end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end))


warnings.simplefilter("ignore")
started = time.monotonic()
options: dict[str, Any] = {"block": "block_size_x, block_size_y", "grid": tiles, "where": WHERE}
ours = cuprobe.tune(SOURCE, "matmul", args, SPACE, expect={0: product}, budget=30, **options)[0]
assert ours.best
print(f"cuprobe tried {len(ours.runs)} of {ours.points} in {time.monotonic() - started:.1f} s.")
print(ours.best.params, ours.best.ms)

started = time.monotonic()
runs: list[dict[str, Any]] = []
# The strategy can use up its own count of evaluations early. It then starts again.
while (left := 300 - (time.monotonic() - started)) > 0:
    found, _ = kernel_tuner.tune_kernel(
        "matmul",
        SOURCE,
        lambda point: (tiles(point), 1),
        args,
        SPACE,
        grid_div_x=[],
        grid_div_y=[],
        restrictions=WHERE,
        lang="cupy",
        quiet=True,
        strategy="adaptive_tabu_greywolf",
        # It refuses a limit that is shorter than its start-up, and counts repeats as evaluations.
        strategy_options={"time_limit": max(left, 5), "max_fevals": 10_000},
    )
    runs += found
runs = [run for run in runs if isinstance(run.get("time"), float | np.floating)]
theirs = min(runs, key=lambda run: run["time"])
count = len({tuple(run[name] for name in SPACE) for run in runs})
print(f"Kernel Tuner tried {count} in {time.monotonic() - started:.1f} s.")
print({name: theirs[name] for name in SPACE}, theirs["time"])

# The two compilers give a point different code, so each winner is timed with both.
winners = {"cuprobe": ours.best.params, "Kernel Tuner": theirs}
kernels = {
    (tuner, compiler): compiled(point, compiler, str(ours.arch))
    for tuner, point in winners.items()
    for compiler in ("nvcc", "NVRTC")
}
on_gpu = (*map(cupy.asarray, args[:3]), args[3])
rounds = [[launch_ms(kernels[key], winners[key[0]], on_gpu) for key in kernels] for _ in range(201)]
for (tuner, compiler), ms in zip(kernels, np.median(rounds, axis=0), strict=True):
    print(f"The winner of {tuner}, built by {compiler}, takes {ms:.4f} ms.")
