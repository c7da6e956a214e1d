"""A busy or small machine is not a fault of the compiler."""

import signal
import subprocess
import sys

import psutil
import pytest
from support import wait_until

from kit.execution.hangs import IDLE_POLLS, HangDetector
from kit.execution.memory import lack_of_memory


@pytest.fixture
def start():
    started = []

    def start(code):
        started.append(subprocess.Popen([sys.executable, "-S", "-c", code]))
        return psutil.Process(started[-1].pid)

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_process_that_was_given_no_time_does_not_hang(start):
    process, detector = start("while True: pass"), HangDetector(seconds=0.5)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
    assert not any(detector.hangs([process.pid]) for _ in range(2 * IDLE_POLLS))
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: detector.hangs([process.pid]))
    assert sum(process.cpu_times()[:2]) >= 0.5


def test_a_process_that_waits_for_ever_hangs(start):
    process, detector = start("import signal; signal.pause()"), HangDetector(seconds=1000)
    assert wait_until(lambda: detector.hangs([process.pid]))


@pytest.mark.parametrize(
    ("printed", "is_the_machines"),
    [
        ("terminate called after throwing an instance of 'std::bad_alloc'", True),
        ("Failed to allocate memory for requested buffer of size 400000000", True),
        ("Failed to allocate memory for requested buffer of size 18446744073709551600", False),
        ("error: failed to legalize operation 'memref.alloc'", False),
    ],
)
def test_lack_of_memory_is_told_from_a_size_that_was_miscomputed(printed, is_the_machines):
    assert bool(lack_of_memory(printed)) == is_the_machines
