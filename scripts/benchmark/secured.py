"""Export from servers that encrypt their traffic. Each is started for its job alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from .case import Bench, Case
from .jobs import JOBS, Job
from .server import Server

# Each job's RIG_SECURITY.
SECURITY = {"privacy": "kerberos", "tls": "tls"}


def job(name: str) -> Job:
    export = JOBS["export"]
    hferry = {f"export, {name}": export.hferry["export"]}
    return replace(export, hferry=hferry, wall_targets={}, cpu_target=None)


@contextmanager
def bench_for(name: str, plain: Bench) -> Iterator[Bench]:
    server = Server(plain.server.folder.with_name(name), SECURITY[name])
    try:
        bench = replace(plain, server=server)
        warm = Case.of(bench, "records", "quick")
        for run in (JOBS["export"].stock, JOBS["export"].hferry["export"]):
            warm.clear()
            run(warm)
        yield bench
    finally:
        server.close()
        server.stop()
