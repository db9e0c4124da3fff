"""Export to and import from a local S3 server, against the same job on disk and rclone moving the same bytes."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator

from .case import Case
from .measure import Cost, measure, typical
from .server import ROOT, cpu_seconds

STORE = str(ROOT / "scripts/store")
URI, REMOTE = "s3://backups/export", "store:backups/export"
# How many times the slower of the other two the job on S3 may take.
TARGET = 1.3
COLUMNS = ["Job", "Wall s", "On disk", "rclone", "Ratio", "CPU s", "S3 server", "HBase", "Cores busy", "Peak MiB"]


class Store:
    def __init__(self, case: Case) -> None:
        self.case, self.folder = case, case.bench.folder / "s3"
        self.script("s3", "auto")
        self.variables = dict(line.split("=", 1) for line in self.script("env").splitlines())
        self.pids = [self.folder / "pid", case.server.folder / "pids/master"]

    def script(self, command: str, *arguments: str) -> str:
        return subprocess.check_output([STORE, command, self.folder, *arguments], text=True)

    def rclone(self, *arguments: str) -> Cost:
        self.case.server.settle()
        return measure([STORE, "rclone", str(self.folder), *arguments], {})

    def hferry(self, *arguments: str) -> tuple[Cost, list[float]]:
        """Also gives the CPU time that each server took."""
        self.case.server.settle()
        before = [cpu_seconds(pid) for pid in self.pids]
        cost = self.case.hferry(*arguments, variables=self.variables)
        return cost, [cpu_seconds(pid) - earlier for pid, earlier in zip(self.pids, before, strict=True)]

    def export(self) -> tuple[Cost, Cost, Cost, list[float]]:
        case = self.case
        on_disk = case.hferry("export", case.source, case.output)
        # An earlier run's files would not be copied again. SeaweedFS keeps empty folders, so each goes as a whole.
        self.rclone("touch", f"{REMOTE}/any")
        self.rclone("purge", REMOTE)
        rclone = self.rclone("copy", str(case.output), REMOTE)
        self.rclone("purge", REMOTE)
        ours, servers = self.hferry("export", case.source, URI)
        if case.bench.check:
            case.clear()
            self.rclone("copy", REMOTE, str(case.output))
            case.check_export()
        return ours, on_disk, rclone, servers

    def restore(self) -> tuple[Cost, Cost, Cost, list[float]]:
        case = self.case
        rclone = self.rclone("copy", REMOTE, str(case.output))
        on_disk = case.hferry("import", case.fresh_target(), case.output)
        case.clear()
        ours, servers = self.hferry("import", case.fresh_target(), URI)
        if case.bench.check:
            case.check_target()
        return ours, on_disk, rclone, servers

    def row(self, name: str, job: Callable[[], tuple[Cost, Cost, Cost, list[float]]], repeat: int) -> list[str]:
        runs = []
        for _ in range(repeat):
            print(f"{self.case.source}: {name}", file=sys.stderr)
            self.case.prepare()
            runs.append(job())
        middle, _, _, servers = sorted(runs, key=lambda run: run[0].wall)[repeat // 2]
        ours, on_disk, rclone = (typical(costs) for costs in zip(*(run[:3] for run in runs), strict=True))
        ratio = ours.wall / max(on_disk.wall, rclone.wall)
        verdict = f"{ratio:.2f}x ({'meets' if ratio <= TARGET else 'misses'} {TARGET}x)"
        walls = [f"{cost.wall:.2f}" for cost in (ours, on_disk, rclone)]
        cpus = [f"{cpu:.2f}" for cpu in (middle.cpu, *servers, (middle.cpu + sum(servers)) / middle.wall)]
        return [name, *walls, verdict, *cpus, f"{ours.peak_mib:.0f}"]


def compare(case: Case, repeat: int) -> Iterator[list[str]]:
    try:
        store = Store(case)
        yield store.row("export to S3", store.export, repeat)
        yield store.row("import from S3", store.restore, repeat)
    finally:
        subprocess.run([STORE, "stop", case.bench.folder / "s3"], check=True)
        shutil.rmtree(case.bench.folder / "s3", ignore_errors=True)
    case.clear()
