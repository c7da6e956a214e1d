import signal
import subprocess
import sys

import psutil
import pytest
from support import command, is_gone, wait_until

import kit
from kit.execution.process import run_process


def test_a_timeout_kills_the_whole_group():
    finished = run_process(["sh", "-c", "sleep 600 & echo $!; wait"], seconds=1)
    assert finished.exceeded == "time"
    wait_until(lambda: is_gone(int(finished.stdout)))


def test_the_memory_of_grandchildren_counts():
    hog = "import os, time; print(os.getpid(), flush=True); x = b'x' * 2**28; time.sleep(600)"
    finished = run_process(
        ["sh", "-c", '"$0" -c "$1"; :', sys.executable, hog], seconds=60, memory=2**27
    )
    assert finished.exceeded == "memory"
    wait_until(lambda: is_gone(int(finished.stdout)))


def test_a_signal_is_not_an_exit_status():
    assert run_process(["sh", "-c", "kill -SEGV $$"], seconds=60).status == -signal.SIGSEGV


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_kit_leaves_no_compiler(stop):
    hangs = kit.Case("iree-24585-pad-wrap").folder / "model.onnxtxt"
    process = subprocess.Popen(
        command("sweep", hangs, "--on", "iree@3.13..3.14"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def compilers():
        try:
            children = psutil.Process(process.pid).children()
            return [
                child.pid
                for child in children
                if "-o" in child.cmdline() and child.name() == "iree-compile"
            ]
        except psutil.Error:
            return []

    running = wait_until(compilers)
    process.send_signal(stop)
    assert process.wait(60) != 0
    wait_until(lambda: all(map(is_gone, running)))


def test_a_child_ends_even_if_the_kit_dies_the_moment_that_it_starts(tmp_path):
    script = f"echo $$ > {tmp_path}/pid; kill -KILL $PPID; exec sleep 600"
    start = f"from kit.execution.process import run_process; run_process({['sh', '-c', script]}"
    assert subprocess.run([sys.executable, "-c", start + ", seconds=60)"]).returncode == -9
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))
