"""hferry alone through each codec and storage, and each command that has no stock counterpart."""

import shutil
import subprocess
import sys
from collections.abc import Iterator

from .case import Case, folder_bytes
from .measure import Cost, measure
from .server import HBASE
from .store import STORE

CODECS = ["none", "lz4", "snappy", "zstd", "zlib", "gzip", "bzip2"]
COLUMNS = ["Job", "Shape", "Way", "Wall s", "CPU s", "Peak MiB", "GB stored"]


def row(job: str, shape: str, way: str, cost: Cost, stored: int = 0) -> list[str]:
    print(f"{shape}: {job}, {way}: {cost}", file=sys.stderr)
    figures = [f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.peak_mib:.0f}"]
    return [job, shape, way, *figures, f"{stored / 1e9:.2f}" if stored else ""]


def codecs(case: Case, shape: str) -> Iterator[list[str]]:
    """The verify checks every cell against the digest that the export took of what it read."""
    for codec in CODECS:
        case.prepare()
        cost = case.hferry("export", case.source, case.output, "--compress", codec)
        yield row("export", shape, codec, cost, folder_bytes(case.output))
        yield row("verify FOLDER", shape, codec, case.hferry("verify", case.output))
    case.clear()


def stores(case: Case, shape: str) -> Iterator[list[str]]:
    folder = case.bench.folder / "way"

    def through(way: str, uri: str, variables: dict[str, str]) -> Iterator[list[str]]:
        # A new server is slow at first.
        case.hferry("export", case.source, f"{uri}-first", variables=variables)
        case.prepare()
        yield row("export", shape, way, case.hferry("export", case.source, uri, variables=variables))
        yield row("verify FOLDER", shape, way, case.hferry("verify", uri, variables=variables))
        cost = case.hferry("import", case.fresh_target(), uri, "--bulk", variables=variables)
        yield row("import --bulk", shape, way, cost)
        if case.bench.check:
            case.check_target()

    try:
        for kind, uri in {"s3": "s3://backups/way", "azure": "abfs://backups@local.dfs.core.windows.net/way"}.items():
            subprocess.run([STORE, kind, folder, "auto"], check=True)
            lines = subprocess.check_output([STORE, "env", folder], text=True).splitlines()
            yield from through(kind, uri, dict(line.split("=", 1) for line in lines))
            subprocess.run([STORE, "stop", folder], check=True)
            shutil.rmtree(folder)
        subprocess.run([HBASE, "cluster", folder, "auto"], check=True)
        port = int(subprocess.check_output([HBASE, "port", folder], text=True))
        yield from through("hdfs", f"hdfs://127.0.0.1:{port + 10}/way", {})
    finally:
        for script in (STORE, HBASE):
            subprocess.run([script, "stop", folder], check=True)
        shutil.rmtree(folder, ignore_errors=True)
    case.clear()


def commands(case: Case, shape: str) -> Iterator[list[str]]:
    export = case.hferry_export()
    case.prepare()
    case.hferry("import", case.fresh_target(), export, "--hfiles", case.output)
    yield row("load", shape, "", case.hferry("load", case.output, case.target))
    if case.bench.check:
        case.check_target()
    yield row("copy --repair, nothing to do", shape, "", case.hferry("copy", case.source, case.target, "--repair"))
    yield row("verify TABLE FOLDER", shape, "", case.hferry("verify", case.source, export))
    dump = ["sh", "-c", '"$0" inspect "$1" --cells >/dev/null', str(case.bench.binary), str(export)]
    yield row("inspect --cells", shape, "", measure(dump, {}))
    case.prepare()
    yield row("export --consistent", shape, "", case.hferry("export", case.source, case.output, "--consistent"))
    case.clear()
