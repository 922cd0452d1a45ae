"""What `make bench` measures, and the targets. A topic is a table in docs/performance.md."""

from . import calls, compared, domains, jail, libraries, mechanisms, nginx, programs, supervisor
from .common import Row

TOPICS: dict[str, list[Row]] = {
    "getpid": mechanisms.GETPID,
    "open": mechanisms.OPEN,
    "calls": calls.ROWS,
    "latency": compared.LATENCY,
    "bandwidth": compared.BANDWIDTH,
    "applications": compared.APPLICATIONS,
    "commands": compared.COMMANDS,
    "nginx": nginx.ROWS,
    "programs": programs.ROWS,
    "jail": jail.ROWS,
    "supervisor": supervisor.ROWS,
    "domains": domains.ROWS,
    "libraries": libraries.ROWS,
}
