import json
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from support import ADD, SUB_FOLD, cli, cli_json, command, sub_fold, wait_until

import kit
from kit.execution.parallel import QUEUED_TASKS, as_finished

OLD, NEW = "iree@3.4.0", "iree@3.5.0"


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("make", [ThreadPoolExecutor, ProcessPoolExecutor, processes])
def test_every_verb_takes_an_executor_and_leaves_it_open(make, tmp_path):
    (tmp_path / "add.mlir").write_text(ADD)
    with make() as executor:
        sweep = kit.sweep(sub_fold(), [OLD, NEW], "vmvx", cache=False, executor=executor)
        assert sweep.verdicts() == {OLD: "wrong", NEW: "ok"}
        assert list(sweep[OLD].outputs[0]) == [1] * 4
        assert kit.verify("tvm-20053-lppool-p1", executor=executor).holds
        [finding] = kit.hunt(tmp_path, NEW, "vmvx", executor=executor)
        assert finding.verdict == "ok"
        assert executor.submit(abs, -1).result() == 1


def test_a_broken_executor_is_named():
    with processes() as executor:
        executor.submit(os._exit, 1).exception()
        with pytest.raises(kit.KitError, match="executor stopped working"):
            kit.sweep(sub_fold(), executor=executor)
    with pytest.raises(kit.KitError, match="get_executor"):
        kit.sweep(sub_fold(), executor="tcp://localhost")


def test_work_is_drawn_only_as_it_is_needed():
    drawn, gate = [], threading.Event()

    def work():
        for number in range(4 * QUEUED_TASKS):
            drawn.append(number)
            if len(drawn) == QUEUED_TASKS:
                gate.set()
            yield gate.wait

    with ThreadPoolExecutor(2) as executor, as_finished(work(), executor) as finished:
        ahead = [len(drawn) - done for done, _ in enumerate(finished)]
    assert len(ahead) == 4 * QUEUED_TASKS and max(ahead) == QUEUED_TASKS


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers that share no cache, toolchain or directory with anyone."""
    root = tmp_path_factory.mktemp("cluster")
    where = ["--scheduler-file", root / "scheduler.json", "--host", "127.0.0.1", "--no-dashboard"]
    where += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(name, *arguments):
            (root / name).mkdir()
            environment = {**os.environ, "KIT_CACHE_DIR": str(root / name)}
            del environment["KIT_TOOLCHAIN_DIR"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *where], cwd=root / name, env=environment
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0")
        workers = {name: start(name, "worker", "--nthreads", "1", "--no-nanny") for name in "ab"}
        from distributed import Client

        with Client(scheduler_file=root / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, workers, root


def test_a_job_carries_the_files_that_its_flags_name(cluster, tmp_path):
    (tmp_path / "fold.mlir").write_text(SUB_FOLD)
    (tmp_path / "spec.mlir").write_text("this is not a transform script")
    flag = "--flag=--iree-preprocessing-transform-spec-filename=spec.mlir"
    address = cluster[0].scheduler.address
    [outcome] = cli_json("sweep", "fold.mlir", flag, "--scheduler", address, cwd=tmp_path)
    assert "custom op 'this' is unknown" in outcome["log"]
    assert "filename=spec.mlir" in outcome["commands"][0]


@pytest.mark.thorough
def test_a_worker_is_killed_midway_and_no_result_is_lost(cluster, tmp_path):
    client, workers, root = cluster
    outcome = kit.check(sub_fold(), backend="vmvx")
    for number in range(20):
        program = sub_fold().replace(inputs=outcome.inputs, expected=outcome.expected)
        program.save(tmp_path / "models" / str(number))
    results = tmp_path / "out" / "results.jsonl"
    arguments = ["--on", OLD, "--backend", "vmvx", "--scheduler", client.scheduler.address]
    hunt = command("hunt", tmp_path / "models", *arguments, "-o", results.parent, "--json")
    # Both have the release before the hunt starts, so that neither sits it out.
    for address in client.processing():
        one_worker = client.get_executor(workers=[address], pure=False)
        assert kit.sweep(sub_fold(), OLD, "vmvx", executor=one_worker)[0].verdict == "wrong"
    assert all(list((root / name / "toolchains").glob("*/iree-3.4.0")) for name in workers)

    with subprocess.Popen(hunt, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        wait_until(lambda: results.exists() and all(client.processing().values()), 300)
        workers["a"].kill()
        assert len(results.read_text().splitlines()) < 20
        report = json.loads(run.communicate(timeout=600)[0])
    assert [finding["verdict"] for finding in report["findings"]] == ["wrong"] * 20
    assert len(results.read_text().splitlines()) == 20 and len(client.processing()) == 1


def test_generated_programs_on_the_cluster(cluster, tmp_path):
    request = {"suite": "generated", "programs": 2, "triage": False, "on": "onnxruntime@local"}
    there = kit.hunt(**request, output=tmp_path / "there", executor=cluster[0].get_executor())
    here = kit.hunt(**request, output=tmp_path / "here")
    assert [(f.name, f.verdict) for f in there] == [(f.name, f.verdict) for f in here]
    assert "ok" in {finding.verdict for finding in there}


def test_verification_on_the_cluster(cluster):
    address = cluster[0].scheduler.address
    [result] = cli_json("verify", "vmvx-sub-fold", "--on", OLD, "--scheduler", address)
    assert [outcome["status"] for outcome in result["outcomes"]] == ["holds"]


def test_a_scheduler_that_is_not_there():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*unanswered.getsockname())
        finished = cli("verify", "vmvx-sub-fold", "--scheduler", address)
    assert finished.returncode == 2 and "No Dask scheduler answers" in finished.stderr
