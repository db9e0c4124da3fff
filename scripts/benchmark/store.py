"""Export to and import from a local S3 server, against the same job on disk and rclone moving the same bytes."""

import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator

from .case import Case
from .measure import Cost, measure, typical
from .server import ROOT, cpu_seconds

STORE = str(ROOT / "scripts/store")
# How many times the slower of the other two the job on S3 may take.
TARGET = 1.3
COLUMNS = ["Job", "Wall s", "On disk", "rclone", "Ratio", "CPU s", "S3 server", "HBase", "Cores busy", "Peak MiB"]


class Store:
    def __init__(self, case: Case) -> None:
        self.case, self.folder = case, case.bench.folder / "s3"
        self.name = ""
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
        # SeaweedFS goes on listing a folder that was emptied, so each run has new ones.
        self.rclone("delete", "store:backups")
        self.name = uuid.uuid4().hex
        rclone = self.rclone("copy", str(case.output), "store:backups/rclone")
        self.rclone("delete", "store:backups/rclone")
        ours, servers = self.hferry("export", case.source, f"s3://backups/{self.name}")
        if case.bench.check:
            case.clear()
            self.rclone("copy", f"store:backups/{self.name}", str(case.output))
            case.check_export()
        return ours, on_disk, rclone, servers

    def restore(self) -> tuple[Cost, Cost, Cost, list[float]]:
        case = self.case
        rclone = self.rclone("copy", f"store:backups/{self.name}", str(case.output))
        on_disk = case.hferry("import", case.fresh_target(), case.output)
        case.clear()
        ours, servers = self.hferry("import", case.fresh_target(), f"s3://backups/{self.name}")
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
        # A new server takes seconds to make its first volumes.
        store.hferry("export", case.source, "s3://backups/first")
        yield store.row("export to S3", store.export, repeat)
        yield store.row("import from S3", store.restore, repeat)
    finally:
        subprocess.run([STORE, "stop", case.bench.folder / "s3"], check=True)
        shutil.rmtree(case.bench.folder / "s3", ignore_errors=True)
    case.clear()
