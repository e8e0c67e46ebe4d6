"""Sweeps: their options, the best run, and what an exception leaves."""

import shutil
import subprocess
from pathlib import Path

import pytest

import cuprobe

TESTS = Path(__file__).resolve().parents[2] / "tests"
PARABOLA = 'int main() { printf("cost=%d", (N - 2) * (N - 2)); }'


def points_of(runs):
    return [run.params["N"] for run in runs]


def test_points_are_chosen_and_the_best_is_saved():
    points = ({"N": n} for n in range(100))
    sweep = cuprobe.run(
        text=PARABOLA, points=points, where="N < 4", device=0, min="cost", save="tuned.json"
    )
    assert points_of(sweep) == [0, 1, 2, 3]
    assert points_of([sweep[sweep.best], sweep.min("cost"), sweep.max("cost")]) == [2, 2, 0]
    assert cuprobe.tuned("tuned.json", device=0) == {"N": 2}
    with pytest.raises(cuprobe.Error) as caught:
        cuprobe.tuned("tuned.json", gpu="l4")
    assert caught.value.code == "not-tuned"


def test_a_string_means_what_it_would_to_the_compiler():
    text = 'int main() { printf("size=%zu fast=%d", sizeof(ITEM), FAST ? 1 : 0); }'
    sweep = cuprobe.run(text=text, sweep={"FAST": [False, "False"]}, params={"ITEM": "float"})
    assert [run.values for run in sweep] == [{"size": 4, "fast": 0}] * 2


def test_a_stale_point_is_taken_only_when_allowed():
    shutil.copytree(TESTS / "fixtures/sweep-format-1", ".", dirs_exist_ok=True)
    Path("tile.h").write_text("#define TILE 1")
    with pytest.raises(cuprobe.Error) as caught:
        cuprobe.tuned("tuned.json", gpu="h100-sxm")
    assert caught.value.code == "source-changed"
    with pytest.warns(cuprobe.CuprobeWarning):
        assert cuprobe.tuned("tuned.json", gpu="h100-sxm", allow_stale=True)["N"] == 2


def test_an_exception_keeps_the_finished_runs_and_the_log_resumes():
    def interrupt(run):
        if run.params["N"] == 2:
            raise KeyboardInterrupt

    options = {"text": PARABOLA, "sweep": {"N": [1, 2, 3]}, "device": 0, "log": "log"}
    with pytest.raises(KeyboardInterrupt) as caught:
        cuprobe.run(**options, on_run=interrupt)
    assert points_of(caught.value.runs) == [1, 2]

    logged = cuprobe.run(**options, budget=0)
    assert (points_of(logged), logged.left) == ([1, 2], 1)
    assert points_of(cuprobe.run(**options, shard="1/2")) == [1, 3]
    with pytest.raises(cuprobe.Error) as caught:
        cuprobe.run(**options, max="coast")
    assert points_of(caught.value.runs) == [1, 2, 3]


@pytest.fixture
def simulated_runtime(machine, toolkit, tmp_path):
    source = TESTS / "sim/runtime.c"
    subprocess.run(["cc", "-c", "-fPIC", f"-I{toolkit}/include", source], check=True)
    subprocess.run(["ar", "rc", "libcudart_static.a", "runtime.o"], check=True)
    machine.setenv("NVCC_PREPEND_FLAGS", f"-cudadevrt none -L{tmp_path}")


def test_variants_have_their_kernel_s_figures(simulated_runtime):
    shutil.copytree(TESTS / "fixtures/sweep-format-1", ".", dirs_exist_ok=True)
    sweep = cuprobe.run(
        "probe.cu",
        kernel="fill.cu",
        params={"ITEM": "int"},
        sweep={"N": [2, 3, 4]},
        where=["static_smem_bytes < 4096"],
        device=0,
    )
    assert [run.kernel["static_smem_bytes"] for run in sweep] == [2048, 3072]
    assert (sweep[0].values, sweep[1].error.code) == ({"cost": 0}, "variant-failed")
