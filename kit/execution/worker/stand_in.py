"""Hand a request to a server, and end as the process that served it did.

Usage: stand_in.py ADDRESS FOLDER. Killing this process ends the request.
"""

import json
import os
import signal
import socket
import sys

NO_SERVER = 75


def main(address: str, folder: str) -> int:
    request = json.dumps([folder, os.getcwd()]).encode()
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            os.chdir(os.path.dirname(address))  # a socket's whole path may be too long
            connection.connect(os.path.basename(address))
            socket.send_fds(connection, [request], [1, 2])
            status = int(connection.recv(16))
        except (OSError, ValueError):
            if os.path.exists(address):
                os.unlink(address)
            return NO_SERVER
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
