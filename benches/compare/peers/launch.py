"""The host's time for 500 launches from Python. It prints milliseconds for each round, as JSON."""

import json
import timeit
from pathlib import Path

import cupy
import torch

import cuprobe

CALLS = 500

best = cuprobe.tune("transpose.toml", save="tuned.json")[0].best
assert best and best.grid and best.block
ours = cuprobe.load("tuned.json")
out, matrix = torch.empty(256, 256, device="cuda"), torch.randn(256, 256, device="cuda")

macros = tuple(f"-D{name}={value}" for name, value in best.params.items())
source = Path("transpose.cu").read_text().replace("__global__", 'extern "C" __global__')
peer, grid, block = cupy.RawKernel(source, "transpose", macros), (*best.grid,), (*best.block,)
args = (cupy.asarray(out), cupy.asarray(matrix), cupy.int32(256), cupy.int32(256))

rounds = []
for _ in range(22):
    # So few launches never fill the queue, and none waits for the GPU.
    torch.cuda.synchronize()
    our_seconds = timeit.timeit(lambda: ours(out, matrix, 256, 256), number=CALLS)
    torch.cuda.synchronize()
    peer_seconds = timeit.timeit(lambda: peer(grid, block, args), number=CALLS)
    rounds.append([1e3 * our_seconds, 1e3 * peer_seconds])
print(json.dumps(rounds[1:]))
