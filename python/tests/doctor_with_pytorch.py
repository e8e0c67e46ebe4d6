"""The doctor with a real PyTorch for CUDA 12.4, which `scripts/test-pytorch` installs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cuprobe

PROJECT = Path(__file__).resolve().parents[2]
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="op", ext_modules=[CUDAExtension("op", ["op.cpp", "k.cu"])],
      cmdclass={"build_ext": BuildExtension})
"""
BUILD = "python3 setup.py build_ext"
COMMAND = Path(sys.executable).with_name("cuprobe")
CONDA = Path(shutil.which("micromamba")).parent


@pytest.fixture(autouse=True)
def project(machine, tmp_path):
    Path("setup.py").write_text(SETUP)
    Path("op.cpp").write_text("#include <ATen/cuda/CUDAContextLight.h>\n")
    Path("k.cu").write_text("__global__ void k() {}\n")
    machine.delenv("LD_LIBRARY_PATH")
    machine.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    machine.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def use(machine, toolkit):
    programs = [PROJECT / "target/pytorch-cu124/bin", toolkit / "bin", CONDA, "/usr/bin", "/bin"]
    machine.setenv("PATH", os.pathsep.join(map(str, programs)))


def shell(script):
    return subprocess.run(["sh", "-ec", script], capture_output=True, text=True)


def finding():
    report = cuprobe.doctor(consumers=["pytorch"], compile_only=True)
    (failed,) = [check for check in report.checks if check.status != "pass"]
    assert failed.id == "pytorch-extension"
    return failed


def assert_cured(fix):
    doctor = f"{COMMAND} doctor --json --compile-only --for pytorch"
    cured = shell(f"{{ {fix}\n{BUILD}\n}} >&2\n{doctor}")
    assert cured.returncode == 0, cured.stdout + cured.stderr
    assert json.loads(cured.stdout)["ok"]


def test_a_toolkit_of_another_major_version_is_replaced_by_one_that_fits(machine, toolkit):
    use(machine, toolkit)
    assert "mismatches the version" in shell(BUILD).stderr
    plain = cuprobe.doctor(compile_only=True, strict=True)
    assert plain.ok
    assert [note.code for note in plain.notes] == ["pytorch-mismatch"]

    failed = finding()
    assert failed.code == "pytorch-mismatch"
    assert "cuprobe toolkits install 12.4 --with" in failed.fix
    assert_cured(failed.fix)


def test_conda_s_nvcc_alone_lacks_packages_and_an_include_path(machine):
    install = [PROJECT / "scripts/test-toolkit", "12.9", PROJECT / "target/toolkits"]
    use(machine, Path(subprocess.check_output(install, text=True).strip()))
    assert "No such file or directory" in shell(BUILD).stdout

    failed = finding()
    assert failed.code == "not-on-path"
    for part in ["lacks libcusparse-dev", "lacks libcublas-dev", "targets/x86_64-linux/include"]:
        assert part in failed.message
    assert_cured(failed.fix)


def test_a_gpu_that_pytorch_has_no_code_for_is_named(machine, toolkit):
    use(machine, toolkit)
    report = cuprobe.doctor(consumers=["pytorch"], compile_only=True, gpu="rtx-5090")
    (failed,) = [check for check in report.checks if check.status == "fail"]
    assert (failed.id, failed.code) == ("pytorch", "no-kernel-image")
