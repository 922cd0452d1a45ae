"""Runs nginx on a free loopback port, for the tests and the benchmark."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

CONFIGURATION = """
{main}
daemon off; pid nginx.pid; events {{}}
http {{
    access_log off; keepalive_requests 1000000;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen 127.0.0.1:{port}; root site; {server} }}
}}
"""


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(command: Sequence[str], folder: Path, main: str, server: str) -> Iterator[int]:
    """Serves folder/site, logs to folder/log, and gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIGURATION.format(main=main, port=port, server=server))
    words = [*command, "-e", "stderr", "-p", str(folder), "-c", "nginx.conf"]
    with (folder / "log").open("w") as log:
        master = subprocess.Popen(words, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 30
        while not listens(port):
            if master.poll() is not None or time.monotonic() > deadline:
                raise subprocess.CalledProcessError(1, words, "", (folder / "log").read_text())
            time.sleep(0.01)
        yield port
    finally:
        master.terminate()
        try:
            master.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(master.pid, signal.SIGKILL)
            raise
