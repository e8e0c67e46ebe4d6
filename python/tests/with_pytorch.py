"""Tests with the real PyTorch, which `scripts/test-pytorch` installs and runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cuprobe

PROJECT = Path(__file__).resolve().parents[2]
NAMES = [
    "Turing",
    "Ampere",
    "Ampere+Tegra",
    "Ada",
    "Hopper",
    "Blackwell",
    "Blackwell+Tegra",
    "Ampere;Hopper",
]
FILL = """#include <torch/extension.h>
#include "cuprobe.h"
__global__ void fill(float *x) { x[blockIdx.x] = 1; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
    module.def("blocks", [] { return CUPROBE_SM_COUNT; });
    module.def("fill", [](at::Tensor x) { fill<<<CUPROBE_SM_COUNT, 1>>>(x.data_ptr<float>()); });
}"""

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_gpu(machine):
    machine.setenv("SIM_GPUS", "")


def pytorch_s_flags():
    from torch.utils.cpp_extension import _get_cuda_arch_flags

    return _get_cuda_arch_flags()


@pytest.mark.parametrize("name", NAMES)
def test_a_name_means_what_pytorch_builds(machine, name):
    machine.setenv("TORCH_CUDA_ARCH_LIST", name)
    assert sorted(cuprobe.gencode()) == pytorch_s_flags()


def test_every_target_is_refused_here_or_taken_by_pytorch(machine):
    for arch in ["all", "all-major", *cuprobe.toolkits()[0].targets]:
        try:
            machine.setenv("TORCH_CUDA_ARCH_LIST", cuprobe.emit("torch", arch=arch))
        except cuprobe.Error:
            machine.setenv("TORCH_CUDA_ARCH_LIST", re.sub(r"sm_(\d+)(\d)", r"\1.\2", arch))
            with pytest.raises(ValueError, match="Unknown CUDA arch"):
                pytorch_s_flags()
        else:
            assert pytorch_s_flags()


def test_the_manual_s_recipe_builds_an_extension(machine, tmp_path):
    machine.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    machine.setenv("CUPROBE_GPU", "h100-pcie")
    machine.delenv("LD_LIBRARY_PATH")
    page = (PROJECT / "docs/build-systems.md").read_text()
    Path("setup.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    Path("fill.cu").write_text(FILL)
    install = 'eval "$(cuprobe toolkits install 13.0)"'
    build = "pip install --no-build-isolation --no-deps --target site ."
    subprocess.run(["sh", "-ec", f"{install}; {build}"], check=True)

    use = [sys.executable, "-c", "import torch, fill; print(fill.blocks())"]
    assert subprocess.check_output(use, env={**os.environ, "PYTHONPATH": "site"}) == b"114\n"
    built = cuprobe.inspect("site")
    assert [target.arch for target in built.files[0].targets] == ["sm_90a"]
