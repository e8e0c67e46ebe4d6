import dataclasses
import json
import pickle
import subprocess
from pathlib import Path

import pytest

import cuprobe

PROBE = """
#if N == 3
#error three
#endif
__global__ void k() {}
int main() { printf("n=%d\\n", N); }
"""
PTX = ".version 8.0\n.target sm_80\n.entry k() { ret; }\n"


def test_an_inspection_is_true_only_if_the_code_runs():
    Path("k.ptx").write_text(PTX)
    assert cuprobe.inspect("k.ptx", arch=90)
    assert not cuprobe.inspect("k.ptx", arch=75)
    with pytest.raises(cuprobe.Error) as raised:
        cuprobe.inspect("absent.so")
    assert raised.value.code == "bad-binary"


def test_the_cutlass_style_call_answers_or_raises():
    query = cuprobe.KernelHardwareInfo.query_device_multiprocessor_count
    assert (query(), query(device_id=1, arch="90a")) == (132, 48)
    assert cuprobe.KernelHardwareInfo(device_id=0, sm_count=query()).sm_count == 132
    with pytest.raises(cuprobe.Error, match="no device 7") as raised:
        query(7)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == ("no-matching-device", str(raised.value))


def test_a_bare_answer_warns_in_python_s_way():
    assert cuprobe.sm_count(gpu="l4") == 58
    assert cuprobe.sm_count(arch=86) == 48
    with pytest.warns(cuprobe.CuprobeWarning) as caught:
        assert cuprobe.sm_count() == 132
    assert (caught[0].message.code, caught[0].filename) == ("devices-differ", __file__)
    assert cuprobe.gencode(arch=["9.0a"], gpu="h200") == ["-gencode=arch=compute_90a,code=sm_90a"]


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda: cuprobe.sm_count(arch="9"), "bad-arch"),
        (lambda: cuprobe.sm_count(device=-1), "bad-param"),
        (lambda: cuprobe.sm_count(device="all"), "bad-param"),
        (lambda: cuprobe.sm_count(via="magic"), "bad-param"),
        (lambda: cuprobe.sm_count(timeout=float("nan")), "bad-param"),
        (lambda: cuprobe.sm_count(snapshot=Path("missing")), "bad-snapshot"),
        (lambda: cuprobe.occupancy(-1, gpu="l4"), "bad-param"),
        (lambda: cuprobe.occupancy(32, 2**32 + 32, gpu="l4"), "bad-param"),
        (lambda: cuprobe.occupancy(32.5, gpu="l4"), "bad-param"),
        (lambda: cuprobe.run(text="", params={"N": 2**64}), "bad-param"),
        (lambda: cuprobe.run(text="", sweep={"N": "123"}), "bad-param"),
        (lambda: cuprobe.run(text="", flags="-O3"), "bad-param"),
        (lambda: cuprobe.run(text="", sweep={"N": [1, None]}), "bad-param"),
        (lambda: cuprobe.run(text="", sweep={"N": range(10**12)}), "limit-exceeded"),
    ],
)
def test_bad_input_is_an_error_with_a_code(call, code):
    with pytest.raises(cuprobe.Error) as raised:
        call()
    assert raised.value.code == code


def test_a_verdict_is_true_only_if_it_holds():
    features = cuprobe.features(arch=80)[0].features
    assert features["cp_async"] and not features["wgmma"]
    assert not cuprobe.doctor(nvcc="/missing/nvcc", compile_only=True)
    skipped = cuprobe.doctor(__file__, flags=["-c"], consumers=["cmake"], nvcc="/missing/nvcc")
    assert [check.id for check in skipped.checks[-2:]] == ["source", "cmake"]


def test_the_doctor_takes_several_files_or_one_by_keyword():
    with pytest.raises(cuprobe.Error, match=r"gone\.cpp"):
        cuprobe.doctor(__file__, "gone.cpp")
    with pytest.raises(cuprobe.Error, match=r"gone\.cu"):
        cuprobe.doctor(file="gone.cu")


def test_a_mistyped_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="devise"):
        cuprobe.sm_count(devise=1)


def test_parameters_keep_their_python_types():
    params = {"TEXT": "float", "FLAG": True, "REAL": 2.0, "BIG": 2**63}
    sweep = cuprobe.run(text=PROBE, params=params, sweep={"N": iter([3, 4])}, device=1)
    assert json.dumps(sweep[1].params) == json.dumps({**params, "N": 4}, sort_keys=True)
    assert [run.error and run.error.code for run in sweep] == ["compile-failed", None]
    assert (len(sweep), sweep[1].values, sweep[1].arch) == (2, {"n": 4}, "sm_86")


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("devices", cuprobe.devices),
        ("devices --snapshot s.json", lambda: cuprobe.devices(snapshot="s.json")),
        ("toolkits", cuprobe.toolkits),
        ("doctor --compile-only --gpu l4", lambda: cuprobe.doctor(compile_only=True, gpu="l4")),
        ("features --arch 80,90a", lambda: cuprobe.features(arch=[80, "90a"])),
        (
            "occupancy --registers 40 --tiles 999 --sm-margin 2 --static-smem 9KiB --gpu t4,l4",
            lambda: cuprobe.occupancy(
                40, tiles=999, sm_margin=2, static_smem_bytes=9216, gpu=["t4", "l4"]
            ),
        ),
        (
            "kernel p.cu --sweep N=3,4 --dynamic-smem 60KiB --cluster 2 --device 0",
            lambda: cuprobe.kernel(
                "p.cu", sweep={"N": [3, 4]}, dynamic_smem_bytes=60 << 10, cluster=2, device=0
            ),
        ),
        (
            "kernel p.cu k.ptx --gpu h100-sxm --sweep N=1,4 --block 32x2 --tiles sm_count"
            " --where 'block > 1' --require 'registers > 99' --require 'block == 64'",
            lambda: cuprobe.kernel(
                ["p.cu", Path("k.ptx")],
                gpu="h100-sxm",
                sweep={"N": iter([1, 4])},
                block="32x2",
                tiles="sm_count",
                where="block > 1",
                require=["registers > 99", "block == 64"],
            ),
        ),
        (
            "inspect k.ptx . --gpu t4,h100-sxm --driver 12.4",
            lambda: cuprobe.inspect("k.ptx", Path("."), gpu=["t4", "h100-sxm"], driver="12.4"),
        ),
        (
            "run p.cu --set N=1 --device all",
            lambda: cuprobe.run("p.cu", params={"N": 1}, device="all"),
        ),
        (
            "measure latency_memory --launcher 'sh samples'",
            lambda: cuprobe.measure("latency_memory", launcher="sh samples"),
        ),
    ],
)
def test_each_result_has_all_that_the_command_prints(command, call):
    Path("p.cu").write_text(PROBE)
    fixture = Path(__file__).parents[2] / "tests/fixtures/snapshot-format-1-measured.json"
    Path("s.json").write_text(fixture.read_text())
    Path("k.ptx").write_text(PTX)
    samples = json.dumps({"latency_memory": [600], "curve_4096": [30]})
    Path("samples").write_text(f"case $2 in cuda|GPU-*) exec \"$@\";; esac; echo '{samples}'")
    output = subprocess.run(f"cuprobe {command} --json", shell=True, capture_output=True).stdout
    printed = without_nulls(json.loads(output))
    assert printed.pop("format") == 1
    assert without_nulls(dataclasses.asdict(call())) == printed


def test_a_kernel_that_got_worse_does_not_pass():
    Path("k.cu").write_text(
        "template <int N> __global__ void k(int *p) { __shared__ int s[M]; s[*p] = N; *p = s[9]; }"
    )
    command = "cuprobe kernel k.cu --arch 80 --block 32 --set M=10 --instantiate 'k<1>' --json"
    subprocess.run(f"{command} >base.json", shell=True, check=True)
    same, worse = (
        cuprobe.kernel(
            "k.cu", arch=80, block=32, params={"M": size}, instantiate="k<1>", baseline="base.json"
        )
        for size in (10, 9000)
    )
    assert (same.passes(), same.changes, worse.passes()) == (True, [], False)
    assert worse.violations[0].message == "blocks per SM fell from 32 to 4"
