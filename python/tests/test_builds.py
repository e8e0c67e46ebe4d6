"""`emit`, and the CMake package in the wheel."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import cuprobe

PROJECT = Path(__file__).resolve().parents[2]
EXAMPLE = PROJECT / "examples/cmake"


def test_the_torch_format_follows_this_interpreter_s_pytorch(tmp_path, monkeypatch):
    package = tmp_path / "site/torch"
    (package / "utils").mkdir(parents=True)
    (package / "__init__.py").write_text("raise ImportError")
    (package / "utils/cpp_extension.py").write_text("named_arches = []\nsupported_arches = ['8.0']")
    monkeypatch.syspath_prepend(package.parent)
    assert cuprobe.emit("torch", gpu="a100-sxm-80gb") == "8.0"
    with pytest.raises(cuprobe.Error, match=r"does not take 9\.0"):
        cuprobe.emit("torch", arch="90")


def test_emit_gives_and_writes_what_the_command_does():
    for format in "nvcc", "torch", "env", "make", "cmake", "c", "rust":
        command = ["cuprobe", "emit", "--format", format, "--gpu", "l4"]
        expected = subprocess.check_output(command, text=True)
        assert cuprobe.emit(format, gpu="l4", output="out").strip() == expected.strip()
        assert Path("out").read_text() == expected
    assert cuprobe.emit("torch", device=1) == "8.6"
    toolkit = cuprobe.emit("c", toolkit_only=True)
    assert 'CUPROBE_TOOLKIT_VERSION "13.5' in toolkit and "TARGETS" not in toolkit


def test_emit_warns_and_refuses_as_the_command_does():
    with pytest.warns(cuprobe.CuprobeWarning, match="8.8"):
        assert cuprobe.emit("torch", arch="86;88", gpu="a10") == "8.6"
    for arguments in {"format": "meson"}, {"tuned": "tuned.json"}:
        with pytest.raises(cuprobe.Error, match="bad-param"):
            cuprobe.emit(**arguments)


@pytest.fixture
def cmake(machine):
    install = [PROJECT / "scripts/test-toolkit", "cmake", PROJECT / "target/toolkits"]
    prefix = Path(subprocess.check_output(install, text=True).strip())
    machine.setenv("PATH", str(prefix / "cmake/data/bin"), prepend=":")
    machine.setenv("CUPROBE_GPU", "h100-pcie")


def blocks_of(program):
    return subprocess.run(program, capture_output=True, text=True).stdout.splitlines()[0]


def test_cmake_finds_the_package_by_way_of_path(cmake):
    subprocess.run(["cmake", "-S", EXAMPLE, "-B", "build"], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
    assert blocks_of("build/count_blocks") == "114 blocks for sm_90a"


def test_scikit_build_core_finds_it_with_the_environment_off_path(cmake, machine):
    path = os.environ["PATH"]
    machine.setenv("PATH", path.replace(f"{Path(sys.executable).parent}:", ""))
    for file in EXAMPLE.iterdir():
        Path(file.name).write_bytes(file.read_bytes())
    Path("pyproject.toml").write_text('[project]\nname = "blocks"\nversion = "1"\n')
    build = "from scikit_build_core.build import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], check=True)
    program = Path(zipfile.ZipFile(next(Path("dist").iterdir())).extract("bin/count_blocks"))
    program.chmod(0o755)
    assert blocks_of(program) == "114 blocks for sm_90a"
