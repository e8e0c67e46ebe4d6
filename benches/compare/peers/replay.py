"""Kernel Tuner's strategies on a recorded space: FILE.csv SEEDS.

It prints JSON: for each strategy, the mean percentage of the optimum at 50 and 100 evaluations.
"""

import contextlib
import csv
import io
import json
import random
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import kernel_tuner
import numpy as np

STRATEGIES = ["adaptive_tabu_greywolf", "hybrid_vndx", "genetic_algorithm", "bayes_opt"]
COUNTS = [50, 100]

with open(sys.argv[1]) as file:
    *names, _ = next(rows := csv.reader(file))
    times = {tuple(map(int, row[:-1])): row[-1] for row in rows}
times = {point: np.inf if ms == "failed" else float(ms) for point, ms in times.items()}
space = {name: sorted({point[at] for point in times}) for at, name in enumerate(names)}


def write_cache(path: Path) -> None:
    costs = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0, "strategy_time": 0}
    costs |= {"framework_time": 0, "timestamp": "2025-01-01 00:00:00+00:00"}
    cache = {}
    for point, ms in times.items():
        time = {"time": ms} if ms < np.inf else {"time": "RuntimeFailedConfig"}
        cache[",".join(map(str, point))] = dict(zip(names, point, strict=True)) | time | costs
    head = {"device_name": "recorded", "kernel_name": "k", "problem_size": 1, "objective": "time"}
    path.write_text(
        json.dumps(head | {"tune_params_keys": names, "tune_params": space, "cache": cache})
    )


def is_recorded(*values: Any) -> bool:
    """Kernel Tuner passes the values one by one, or as a dict."""
    return (tuple(values[0][name] for name in names) if len(values) == 1 else values) in times


def percentage(cache: Path, strategy: str, count: int, seed: int) -> float:
    random.seed(seed)
    np.random.seed(seed)
    with contextlib.redirect_stdout(io.StringIO()):
        results, _ = kernel_tuner.tune_kernel(
            "k",
            "__global__ void k() {}",
            1,
            [],
            space,
            restrictions=is_recorded,
            strategy=strategy,
            strategy_options={"max_fevals": count},
            cache=str(cache),
            simulation_mode=True,
            quiet=True,
        )
    distinct = dict.fromkeys(tuple(result[name] for name in names) for result in results)
    found = [times[point] for point in distinct if point in times][:count]
    return 100 * min(times.values()) / min(found)


warnings.simplefilter("ignore")
with tempfile.TemporaryDirectory() as directory:
    write_cache(cache := Path(directory, "cache.json"))
    seeds = range(int(sys.argv[2]))
    means = {
        strategy: [
            np.mean([percentage(cache, strategy, n, seed) for seed in seeds]) for n in COUNTS
        ]
        for strategy in STRATEGIES
    }
print(json.dumps(means))
