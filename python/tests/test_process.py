"""What a call does to the process that makes it."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import cuprobe


def wait_for(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_in_the_driver():
    return Path("calls").exists() and "cuInit" in Path("calls").read_text()


def test_cuda_is_never_loaded_into_the_caller():
    assert [device.sm_count for device in cuprobe.devices()] == [132, 48]
    assert is_in_the_driver()
    assert "libcuda" not in Path("/proc/self/maps").read_text()


def test_other_threads_run_while_a_call_waits():
    # The probe ends only once another thread has made a file.
    started, done = Path("started").absolute(), Path("done").absolute()
    script = f"touch {started}; until [ -e {done} ]; do sleep 0.01; done"
    probe = "// cuprobe-param SCRIPT: string\nint main() { return system(SCRIPT); }"
    other = threading.Thread(target=lambda: (wait_for(started.exists), done.touch()))
    other.start()
    assert cuprobe.run(text=probe, params={"SCRIPT": script}, device=0)[0].error is None
    other.join()


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "-c", "import cuprobe; cuprobe.sm_count(timeout=600)"],
        ["cuprobe", "sm-count", "--timeout", "600"],
    ],
)
def test_ctrl_c_ends_a_call_and_its_children(machine, tmp_path, command):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    machine.setenv("TMPDIR", str(scratch))
    machine.setenv("SIM_FAULTS", "cuInit=hang")
    with subprocess.Popen(["env", "--default-signal=INT", *command]) as caller:
        wait_for(is_in_the_driver)
        caller.send_signal(signal.SIGINT)
        assert caller.wait(30) == -signal.SIGINT
    wait_for(lambda: not any(scratch.iterdir()))


def test_a_call_that_gets_no_thread_raises_an_error_of_ours(machine):
    # No thread can have a stack of this size.
    machine.setenv("RUST_MIN_STACK", str(1 << 60))
    program = """
import cuprobe
try:
    cuprobe.sm_count(gpu="l4")
except cuprobe.Error as error:
    print(error.code)
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"out-of-resources\n"


def test_the_command_answers_a_parent_that_ignores_sigchld():
    command = ["env", "--ignore-signal=CHLD", sys.executable, "-m", "cuprobe", "sm-count"]
    assert subprocess.check_output(command) == b"132\n"


def test_every_typed_keyword_is_an_option():
    for keyword in cuprobe.Options.__annotations__:
        try:
            cuprobe.sm_count(**{"gpu": "l4", keyword: "?"})
        except (cuprobe.Error, TypeError) as error:
            assert "unexpected keyword" not in str(error)
