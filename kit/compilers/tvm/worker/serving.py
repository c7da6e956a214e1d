"""Keep this process's state alive, and serve each request in a fresh fork of it.

A crash or a change of global state then reaches no other request. A server leaves when its socket
is deleted, its owner has ended, or it has been idle for too long.
"""

import contextlib
import faulthandler
import json
import math
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.5
Operations = Mapping[str, Callable[..., Any]]


class NotUnderstood(Exception):
    """Says which part of a request this build does not know; the cause says why."""


@contextlib.contextmanager
def must_know(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NotUnderstood(what) from error


def serve(address: Path, operations: Operations, owner: int, idle: float = math.inf) -> None:
    """Returns at once; a detached copy of this process does the serving."""
    with socket.socket(socket.AF_UNIX) as listener:
        with contextlib.chdir(address.parent):  # a socket's whole path may be too long
            listener.bind(address.name)
        listener.listen()
        detached, detaching = os.pipe()
        _fork(lambda: _listen(listener, address, operations, owner, idle, detaching))
        # This process's group is about to be killed, so the server must have left it.
        os.close(detaching)
        os.read(detached, 1)


def _listen(
    listener: socket.socket,
    address: Path,
    operations: Operations,
    owner: int,
    idle: float,
    detaching: int,
) -> None:
    os.setsid()
    os.close(detaching)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    last_used = time.monotonic()
    with contextlib.suppress(ProcessLookupError):
        while address.exists() and time.monotonic() - last_used < idle:
            os.kill(owner, 0)
            if select.select([listener], [], [], POLL_SECONDS)[0]:
                with listener.accept()[0] as connection:
                    _fork(lambda: _supervise(listener, connection, operations))
                last_used = time.monotonic()
    address.unlink(missing_ok=True)


def _supervise(listener: socket.socket, connection: socket.socket, operations: Operations) -> None:
    """Report how the work ended, or end it when the stand-in has gone."""
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, streams, _, _ = socket.recv_fds(connection, 65536, 2)
    folder, directory = json.loads(message)

    def work() -> None:
        os.setsid()
        connection.close()
        os.chdir(directory)
        for stream, descriptor in zip(streams, (1, 2), strict=True):
            os.dup2(stream, descriptor)
        _answer(Path(folder), operations)

    pid = _fork(work)
    try:
        Path(folder, "pid").write_text(str(pid))
        while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
            if select.select([connection], [], [], 0.01)[0]:
                os.kill(pid, signal.SIGKILL)
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(ended[1]))
    finally:
        os.killpg(pid, signal.SIGKILL)


def _answer(folder: Path, operations: Operations) -> None:
    faulthandler.enable()
    request = json.loads((folder / "request.json").read_text())
    try:
        reply = {"result": operations[request["operation"]](**request["arguments"])}
    except Exception as raised:
        unknown = isinstance(raised, NotUnderstood)
        error = (raised.__cause__ if unknown else None) or raised
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
        text = f"{type(error).__name__}: {error}"
        print(*traceback.format_list(theirs), text, sep="", file=sys.stderr)
        reply = {"error": text, "unrecognised": str(raised) if unknown else None}
    (folder / "reply.json").write_text(json.dumps(reply))


def _fork(work: Callable[[], None]) -> int:
    _flush()
    if pid := os.fork():
        return pid
    status = 1
    try:
        work()
        status = 0
    finally:
        _flush()
        os._exit(status)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
