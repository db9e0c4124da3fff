"""A namespace of small tables, where starting the stock tool once for each is most of the work."""

import sys

from .case import Bench, Case, read_through
from .jobs import Job
from .measure import Cost, Failure
from .shapes import SIZES, USUAL

TABLES = 50
ROWS = 2_000


class Namespace(Case):
    def __init__(self, bench: Bench, size: str) -> None:
        self.bench, self.server, self.shape = bench, bench.server, USUAL["records"]
        self.name = f"bench_{size}"
        self.source, self.target, self.output = f"{self.name}:*", "bench:target", bench.folder / "output"
        self.tables = [f"t{number:02}" for number in range(TABLES)]
        filled = self.server.folder / f"{self.name}.filled"
        if not filled.exists():
            print(f"Filling {self.source}", file=sys.stderr)
            for seed, table in enumerate(self.tables):
                self.server.judge(f"drop {self.name}:{table}")
                self.server.judge(f"create {self.name}:{table} f")
                self.server.judge(f"fill {self.name}:{table} records {round(ROWS * SIZES[size])} {seed}")
            filled.touch()

    def prepare(self) -> None:
        self.clear()
        read_through(self.server.folder / "root/data" / self.name)

    def check_export(self) -> None:
        for table in self.tables:
            stored = self.server.judge(f"digest {self.name}:{table}")
            exported = self.server.judge(f"digestfiles {self.output / table}")
            if exported != stored:
                raise Failure(f"{self.name}:{table} has {stored}, but its export has {exported}")


def stock_loop(case: Case) -> Cost:
    assert isinstance(case, Namespace)
    costs = (case.stock("Export", f"{case.name}:{table}", case.output / table) for table in case.tables)
    return sum(costs, Cost(0, 0, 0))


SHAPE = f"{TABLES} tables"
JOB = Job(
    stock=stock_loop,
    hferry={"export a namespace": lambda c: c.hferry("export", c.source, c.output)},
    check=lambda c: c.check_export(),
    wall_targets={SHAPE: 20},
)
