"""Times hferry through each Thrift gateway against happybase through Thrift1."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import report
from .case import Bench, Case
from .measure import Cost, measure, typical
from .server import HBASE, ROOT, Server
from .shapes import SHAPES

GATEWAY_SHAPES = ("records", "metrics")
SCHEMES = {1: "thrift", 2: "thrift2"}
# Thrift1 takes a call for each timestamp, so the tables with one for each row have this fraction of the rows.
DISTINCT_FRACTION = 20


def happybase_python() -> Path:
    folder = ROOT / "target/happybase"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "happybase==1.3.0"], check=True)
        (folder / "ready").touch()
    return folder / "bin/python"


@contextmanager
def gateways(server: Server) -> Iterator[dict[int, int]]:
    """Runs one of each kind, and gives their ports."""
    ports = {kind: server.port + 3 + kind for kind in SCHEMES}
    with ExitStack() as stack:
        for kind, port in ports.items():
            stack.callback(subprocess.check_call, [HBASE, "stop", str(server.folder), f"thrift{port}"])
            subprocess.run([HBASE, "thrift", server.folder, str(kind), str(port)], check=True)
        yield ports


class Gateways:
    def __init__(self, bench: Bench, repeat: int, with_happybase: bool) -> None:
        self.bench, self.server, self.repeat = bench, bench.server, repeat
        self.python = happybase_python() if with_happybase else None
        self.ports: dict[int, int] = {}
        # What hferry chooses by itself, given to both sides.
        self.jobs = str(max(4, 2 * bench.cores))

    def compare(self, shapes: Sequence[str], size: str) -> Iterator[list[str]]:
        with gateways(self.server) as self.ports:
            for shape in filter(GATEWAY_SHAPES.__contains__, shapes):
                self.warm_up(shape)
                case = self.case(shape, SHAPES[shape].rows_at(size), "times=1")
                yield from self.rows("export", shape, case, SCHEMES)
                yield from self.rows("import", shape, case, SCHEMES)
                case.discard_inputs("*")
                case = self.case(shape, SHAPES[shape].rows_at(size) // DISTINCT_FRACTION, "")
                yield from self.rows("import", f"1/{DISTINCT_FRACTION} of {shape}, a timestamp a row", case, [1], False)
                case.discard_inputs("*")

    def case(self, shape: str, rows: int, times: str) -> Case:
        name = f"{shape}_{rows}_{'batched' if times else 'distinct'}"
        return Case(self.bench, name, f"fill {{}} {shape} {rows} 1 {times}")

    def warm_up(self, shape: str) -> None:
        case = self.case(shape, SHAPES[shape].rows_at("quick"), "times=1")
        for kind in SCHEMES:
            case.clear()
            case.hferry("copy", case.source, case.fresh_target(), "-c", self.address(kind))

    def address(self, kind: int) -> str:
        return f"{SCHEMES[kind]}://127.0.0.1:{self.ports[kind]}"

    def happybase(self, command: str, table: str, folder: Path) -> Cost:
        script = Path(__file__).with_name("happybase_client.py")
        return measure([*map(str, [self.python, script, command, self.ports[1], table, folder, self.jobs])], {})

    def hferry(self, kind: int, command: str, table: str, folder: Path) -> Cost:
        line = [self.bench.binary, command, table, folder, "-c", self.address(kind), "--jobs", self.jobs]
        return measure([*map(str, line), *self.bench.hferry_options], {})

    def rows(
        self, command: str, shape: str, case: Case, kinds: Iterable[int], has_target: bool = True
    ) -> Iterator[list[str]]:
        theirs = None
        if self.python:
            saved = partial(case.input, "happybase", partial(self.happybase, "export", case.source))
            theirs = self.time(command, case, self.happybase, saved, 1)
        for kind in kinds:
            ours = self.time(command, case, partial(self.hferry, kind), case.hferry_export, kind)
            if command == "export" and self.bench.check:
                case.check_export()
            yield report.gateway_row(f"{command}, Thrift{kind}", shape, ours, theirs, self.bench.cores, has_target)
        case.clear()

    def time(
        self, command: str, case: Case, client: Callable[[str, str, Path], Cost], saved: Callable[[], Path], kind: int
    ) -> Cost:
        """Java cannot read happybase's files, but it checks the table that is imported from them."""
        costs, daemons = [], (f"thrift{self.ports[kind]}", "master")
        for _ in range(self.repeat):
            case.prepare()
            table, folder = (case.source, case.output) if command == "export" else (case.fresh_target(), saved())
            self.server.settle()
            before = [self.server.cpu_seconds(name) for name in daemons]
            cost = client(command, table, folder)
            gateway, hbase = (self.server.cpu_seconds(name) - used for name, used in zip(daemons, before, strict=True))
            costs.append(replace(cost, gateway_cpu=gateway, hbase_cpu=hbase))
            print(f"{case.source}: {command}: {costs[-1]}", file=sys.stderr)
            if command == "import" and self.bench.check:
                case.check_target()
        return typical(costs)
