"""What is compared. To add a job, add an entry to JOBS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .case import SHAPES, Bench, Case
from .measure import Cost

Run = Callable[[Case], Cost]


@dataclass(frozen=True)
class Job:
    stock: Run
    # Each way of doing the job with hferry, under the name of its line in the report.
    hferry: Mapping[str, Run]
    check: Callable[[Case], None]
    # How many times less than the stock tool hferry should take: wall time by shape, and client CPU.
    wall_targets: Mapping[str, float] = field(default_factory=dict)
    cpu_target: float | None = None
    shapes: tuple[str, ...] = tuple(SHAPES)


JOBS = {
    "export": Job(
        stock=lambda c: c.stock("Export", c.source, c.output),
        hferry={"export": lambda c: c.hferry("export", c.source, c.output)},
        check=Case.check_export,
        wall_targets=dict.fromkeys(SHAPES, 4),
        cpu_target=8,
    ),
    "import": Job(
        stock=lambda c: c.stock("Import", c.fresh_target(), c.stock_export()),
        hferry={
            "import, stock export": lambda c: c.hferry("import", c.fresh_target(), c.stock_export()),
            "import, own export": lambda c: c.hferry("import", c.fresh_target(), c.hferry_export()),
        },
        check=Case.check_target,
        wall_targets={"records": 2, "metrics": 3},
        cpu_target=10,
    ),
    "copy": Job(
        stock=lambda c: c.stock("CopyTable", "--cacheRow=100000", f"--new.name={c.fresh_target()}", c.source),
        hferry={"copy": lambda c: c.hferry("copy", c.source, c.fresh_target())},
        check=Case.check_target,
        wall_targets={"records": 1.7, "metrics": 2.5},
        cpu_target=10,
    ),
}

MEMORY_LIMIT_MIB = 256


@dataclass(frozen=True)
class Limit:
    """A table on which hferry alone does the main jobs, within the memory limit and perhaps a time."""

    name: str
    case: Callable[[Bench], Case]
    seconds: float | None = None


def limits(size: str) -> list[Limit]:
    mib = 1024 if size == "full" else 64
    return [
        Limit("ten rows", lambda bench: Case(bench, "ten_rows", "fill {} records 10 1", "f"), seconds=0.3),
        Limit(f"one row of {mib} MiB", lambda b: Case(b, f"row_{mib}", f"bigrow {{}} row {mib * 16} 65536", "f")),
    ]
