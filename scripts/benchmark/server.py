"""The HBase that both sides run against, and its judge."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from .measure import Failure

ROOT = Path(__file__).resolve().parents[2]
HBASE = str(ROOT / "scripts/hbase")

# Left-over files go at once, and not during some later run. Regions stay as they were created.
SETTINGS = [
    "hbase.master.cleaner.interval=1000",
    "hbase.master.hfilecleaner.ttl=0",
    "hbase.master.logcleaner.ttl=0",
    "hbase.hfile.compaction.discharger.interval=2000",
    "hbase.regionserver.region.split.policy=org.apache.hadoop.hbase.regionserver.ConstantSizeRegionSplitPolicy",
]


class Server:
    def __init__(self, folder: Path, security: str = "") -> None:
        """Uses the server that is running in the folder, or starts an empty one."""
        self.folder = folder
        if not self._port():
            self.stop()
            if (folder / "pids").exists():
                shutil.rmtree(folder)
            start = [HBASE, "start", str(folder), "auto", *SETTINGS]
            subprocess.run(start, env={"RIG_HEAP": "6g", **os.environ, "RIG_SECURITY": security}, check=True)
        self.port = int(self._port())
        # Of ZooKeeper, the master and the region server.
        self.ports = range(self.port, self.port + 3)
        self.address = f"127.0.0.1:{self.port}"
        # What leads hferry to this server.
        self.environment = {"HFERRY_CLUSTER": str(folder / "conf") if security else self.address}
        if security == "kerberos":
            self.environment |= {"KRB5_CONFIG": str(folder / "krb5.conf"), "KRB5CCNAME": str(folder / "ticket")}
        self._judge = subprocess.Popen(
            [HBASE, "judge", str(folder), "--pipe"],
            env={**os.environ, "RIG_JVM": "-XX:+UseSerialGC"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def _port(self) -> str:
        return subprocess.run([HBASE, "port", str(self.folder)], stdout=subprocess.PIPE, text=True).stdout.strip()

    def stop(self) -> None:
        subprocess.run([HBASE, "stop", str(self.folder)], check=True)

    def close(self) -> None:
        self._judge.communicate()

    def judge(self, command: str) -> str:
        assert self._judge.stdin and self._judge.stdout
        print(0, command, file=self._judge.stdin, flush=True)
        lines: list[str] = []
        while line := self._judge.stdout.readline():
            if line.startswith("\\done"):
                return "".join(lines).strip()
            if line.startswith("\\failed"):
                break
            lines.append(line)
        raise Failure(f"{command}: {line or 'the judge has ended'}")

    def drop(self, table: str) -> None:
        """Drops a table, and lets go of the logs that held its writes."""
        self.judge(f"drop {table}")
        self.judge("rollwals")

    def settle(self) -> None:
        """Waits until earlier work is on disk, the cleaners have finished and the server is idle."""
        os.sync()
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(0.3)
            if self.cpu_seconds() - before < 0.04 and not self._left_over():
                break
        os.sync()

    def _left_over(self) -> bool:
        # Archived files that a snapshot needs stay for good.
        names = ["oldWALs"] if any(self.folder.glob("root/.hbase-snapshot/[!.]*")) else ["oldWALs", "archive"]
        found = (files for name in names for _, _, files in os.walk(self.folder / "root" / name))
        return any(not file.startswith(".") and "masterlocal" not in file for files in found for file in files)

    def cpu_seconds(self, daemon: str = "master") -> float:
        return cpu_seconds(self.folder / "pids" / daemon)


def cpu_seconds(pid_file: Path) -> float:
    fields = Path(f"/proc/{pid_file.read_text().strip()}/stat").read_text().rpartition(")")[2].split()
    # With its children's: without Hadoop's native library, a server runs chmod for each file.
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
