"""nginx with gzip and authentication in domains, against its own modules for both."""

import base64
import functools
import os
import re
import subprocess
from pathlib import Path

from samplers import NotMeasured, Sampler, Stage
from server import serving

from .common import DISPATCH, MODULE, Row, if_it_runs

GZIP = "jenny_gzip on;", "gzip on; gzip_min_length 0; gzip_types *;"
AUTH = "jenny_auth auth;", "auth_basic restricted; auth_basic_user_file auth/passwords;"
HEADERS = ["Accept-Encoding: gzip", f"Authorization: Basic {base64.b64encode(b'a:b').decode()}"]


@functools.cache
def site(stage: Stage) -> Path:
    folder = stage.folder("server")
    (folder / "site").mkdir()
    (folder / "site/empty").touch()
    (folder / "site/text").write_bytes((stage.input("text", 16, False) / "text").read_bytes())
    (folder / "auth").mkdir()
    (folder / "auth/passwords").write_text("a:{PLAIN}b\n")
    return folder


def request(server: str, file: str, mechanism: str | None = None, launcher: str = "") -> Sampler:
    """Nanoseconds for a request, with one worker on one CPU and wrk on another."""
    main = f"load_module ../ngx_http_jenny_module.so; env MECHANISM={mechanism};"

    def sample(stage: Stage) -> float:
        stage.require_hardware()
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            raise NotMeasured("needs two CPUs")
        line = f"taskset -c {cpus[-1]} env {launcher} @nginx"
        nginx = [*stage.identity(), *stage.words(line)]
        wrk = stage.words(f"taskset -c {cpus[0]} wrk --threads 1 --connections 10 --duration 1s")
        wrk += [f"--header={header}" for header in HEADERS]
        with serving(nginx, site(stage), main if mechanism else "", server) as port:
            text = stage.output([*wrk, f"http://127.0.0.1:{port}/{file}"])
        rate = float(re.findall(r"Requests/sec: *(\S+)", text)[0])
        if not rate or "Non-2xx" in text or "Socket errors" in text:
            log = (site(stage) / "log").read_text()
            raise subprocess.CalledProcessError(1, wrk, "", text + log)
        return 1e9 / rate

    return sample


def row(name: str, parts: list[tuple[str, str]], file: str, target: float | None = None) -> Row:
    ours, stock = ("".join(side) for side in zip(*parts))
    weight = 16 if target else 7
    figure = request(ours, file, "dispatch")
    return Row(f"nginx: {name}", figure, request(stock, file), target, weight=weight)


def floor(name: str, launcher: str) -> Row:
    """With nginx's own modules on both sides, and no domains."""
    stock = GZIP[1] + AUTH[1]
    figure = request(stock, "empty", launcher=launcher)
    return Row(f"nginx: floor, {name}", figure, request(stock, "empty"), weight=7)


ROWS = [
    floor("the kernel's dispatch check", "LD_PRELOAD=@libdispatch.so"),
    floor("base-mpk", DISPATCH),
    row("gzip, empty file", [GZIP], "empty"),
    row("gzip and auth, empty file", [GZIP, AUTH], "empty", 1.05),
    row("gzip and auth, 16 KB", [GZIP, AUTH], "text"),
    Row(
        "nginx: gzip and auth, empty file, with the module",
        if_it_runs(MODULE, request(GZIP[0] + AUTH[0], "empty", "pku-user-delegate")),
        request(GZIP[1] + AUTH[1], "empty"),
        1.025,
        weight=16,
    ),
]
