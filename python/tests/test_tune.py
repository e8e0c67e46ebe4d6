"""`cuprobe.tune`, against the driver that `tests/sim/tuner.cpp` simulates."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import PROJECT

import cuprobe

SOURCE = (PROJECT / "tests/sim/saxpy.cu").read_text()
SPACE = {"FAULT": ["none", "errs"], "MS": [2, 1], "BLOCK": [128]}
LAUNCH = {"block": "BLOCK", "grid": 8, "device": 0}


@pytest.fixture(scope="session")
def tuner(tmp_path_factory):
    made = tmp_path_factory.mktemp("tuner")
    subprocess.run([PROJECT / "tests/sim/build-tuner", made], check=True)
    return made


@pytest.fixture(autouse=True)
def with_tuner(machine, tuner):
    machine.setenv("LD_LIBRARY_PATH", str(tuner))
    machine.setenv("CUPROBE_CACHE_DIR", str(tuner / "cache"))


def saxpy(n=1000):
    y, x = np.random.default_rng(n).random((2, n), dtype=np.float32)
    return [y, x, 2.5, np.int32(n)]


def test_arrays_and_source_text_give_a_checked_winner_and_rows_for_pandas():
    y, x, a, n = args = saxpy()
    before = y.copy()
    expect = {0: y.astype(np.float64) + a * x}
    tuning = cuprobe.tune(SOURCE, "saxpy", args, SPACE, expect=expect, bytes=12 * n, **LAUNCH)
    assert tuning.best.params == {"FAULT": "none", "MS": 1, "BLOCK": 128}
    assert (tuning.best.checked_by, tuning.best.gb_per_s) == ("expect", 0.012)
    assert tuning[0].runs[2].error.message.startswith("y[7] is")
    frame = pd.DataFrame(tuning.rows())
    assert list(frame.sort_values("ms").MS[:2]) == [1, 2]
    assert list(frame.error.dropna()) == ["wrong-result"] * 2 and frame.registers.min() > 0
    assert (y == before).all()


def test_functions_stand_for_expressions_and_give_each_size_its_arguments():
    tuning = cuprobe.tune(
        SOURCE,
        "saxpy",
        saxpy,
        {"FAULT": "none", "MS": 1, "BLOCK": np.array([64, 128, 256])},
        sizes=[{"n": 100}, {"n": 1000}],
        expect=lambda y, x, a, n: {0: np.add(y, a * x, out=y)},
        where=lambda point: point["BLOCK"] < 256,
        block=lambda BLOCK=1: (BLOCK, 1),
        grid=lambda n, BLOCK: np.ceil(n / BLOCK),
        device=0,
    )
    assert [(one.points, one.best.grid) for one in tuning] == [(2, [1, 1, 1]), (2, [8, 1, 1])]
    with pytest.raises(cuprobe.Error, match="2 results"):
        _ = tuning.best


def test_an_exception_in_a_function_comes_back_with_the_finished_runs():
    def grid(MS):
        return 8 // (MS - 1)

    with pytest.raises(ZeroDivisionError) as raised:
        cuprobe.tune(SOURCE, "saxpy", saxpy(), SPACE, block=128, grid=grid, device=0)
    assert [run.ms for run in raised.value.runs] == [2]


class Pair(ctypes.Structure):
    _fields_ = (("low", ctypes.c_int), ("high", ctypes.c_float))


def test_each_kind_of_value_fits_its_kind_of_parameter():
    source = """#include <cuda_fp16.h>
        struct Pair { int low; float high; };
        __constant__ short table[4];
        __global__ void k(__half *a, float2 *b, Pair *c, Pair d, Pair e, __half f, double g,
                          bool h, size_t i, float *none, float least, int *made) {
            *made = table[h];
        }"""
    pairs = np.zeros(3, [("low", "i4"), ("high", "f4")])
    args = [np.ones((2, 2), np.float16), np.ones(2, np.complex64), pairs, Pair(1, 2), pairs[0]]
    args += [0.5, 1, True, np.uint64(7), None, np.float32("-inf"), {"type": "int", "len": 4}]
    options = {"grid": 1, "block": 1, "compile_only": True, "gpu": "h100-sxm"}
    tuning = cuprobe.tune(source, "k", args, constants={"table": np.ones(4, np.int16)}, **options)
    assert [(run.error, run.ms) for run in tuning[0].runs] == [(None, None)]
    for position, value, words in [
        (0, np.ones(4), "a, is __half., and gets a buffer of double"),
        (0, np.ones((2, 2), np.float16).T, "not contiguous"),
        (0, [1, 2], "cannot be a list"),
        (3, b"1234", "d, is Pair, and gets a struct of 4 bytes"),
        (3, 2, "d, is Pair, and gets the number 2"),
        (8, np.int32(7), "i, is unsigned long, and gets the int 7"),
    ]:
        with pytest.raises(cuprobe.Error, match=words):
            cuprobe.tune(source, "k", [*args[:position], value, *args[position + 1 :]], **options)


def test_a_spec_file_is_enough():
    subprocess.run(["cuprobe", "new", "saxpy.toml"], check=True)
    tuning = cuprobe.tune("saxpy.toml", compile_only=True, arch=90)
    assert [len(one.runs) for one in tuning] == [20, 20]


def test_compile_only_runs_nothing_in_run():
    probe = '#include <stdio.h>\nint main() { fopen(NAME, "w"); }'
    name = f'"{Path("ran").resolve()}"'
    sweep = cuprobe.run(text=probe, params={"NAME": name}, compile_only=True, device=0)
    assert (sweep[0].error, Path("ran").exists()) == (None, False)
    cuprobe.run(text=probe, params={"NAME": name}, device=0)
    assert Path("ran").exists()


def test_a_recording_is_searched_and_reported(tmp_path):
    rows = [f"{a},{b},{1 + abs(a - 9) + abs(b - 3)}" for a in range(40) for b in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["A,B,ms", *rows]))
    tuning = cuprobe.tune(replay=tmp_path / "a.csv", evaluations=30, html=tmp_path / "a.html")
    assert (len(tuning[0].runs), tuning[0].left) == (30, 1570)
    assert "Best so far" in (tmp_path / "a.html").read_text()


# It stands for an array of CuPy. The simulated GPU's memory is the host's.
CALLER = """
import contextlib, sys, types
import numpy as np, cuprobe

def on_gpu(array):
    data = types.SimpleNamespace(ptr=array.ctypes.data, device_id=0)
    device, flags = contextlib.nullcontext(), array.flags
    return types.SimpleNamespace(data=data, get=None, device=device, flags=flags, dtype=array.dtype)

saxpy = cuprobe.load("t.json")
y, x = np.ones((2, 600), "f4")
for args in [(y, x, 2, 600), (y[::2], x, 2, 300), (y, x.astype("f2"), 2, 9), (y, x, 2, 2**31)]:
    try:
        saxpy(*(on_gpu(it) if isinstance(it, np.ndarray) else it for it in args), stream=0)
    except cuprobe.Error as error:
        print(error.code, error.message, flush=True)
print(saxpy, y[599])
"""


@pytest.mark.parametrize(
    ("grid", "launch", "last"),
    [
        ("ceil_div(n, BLOCK)", "1 ms, grid 5, block 128", 3.0),
        (lambda n, BLOCK: -(-n // BLOCK), "not-tuned no winner of saxpy can serve n=600", 1.0),
    ],
)
def test_a_loaded_kernel_serves_other_sizes_unless_a_function_depends_on_them(
    tmp_path, grid, launch, last
):
    space = {"FAULT": "none", "MS": [2, 1], "BLOCK": [128]}
    sizes, save = [{"n": 100}, {"n": 1000}], tmp_path / "t.json"
    options = {"block": lambda BLOCK: BLOCK, "where": lambda MS: MS > 0, "device": 0}
    cuprobe.tune(SOURCE, "saxpy", saxpy, space, sizes=sizes, grid=grid, save=save, **options)
    assert cuprobe.tuned(save, size={"n": 100}, device=0)["MS"] == 1
    assert "launch_saxpy" in cuprobe.emit("dispatch", tuned=save)
    said = subprocess.check_output([sys.executable, "-c", CALLER], cwd=tmp_path, text=True)
    first, *others = said.splitlines()
    assert first.startswith(launch)
    assert others == [
        "bad-param y is not contiguous",
        "bad-param x is of float16",
        "bad-param n is 2147483648, which is no int32",
        f"saxpy(y, x, a, n) {last}",
    ]
