"""What is compared. To add a job, add an entry to JOBS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from . import text
from .case import Bench, Case
from .measure import Cost
from .shapes import ENCODED, SIZES, UNUSUAL, USUAL

Run = Callable[[Case], Cost]

# For a job and shape with no target of their own.
LEAST_RATIO = 2
MEMORY_LIMIT_MIB = 256
# What a job that sorts may take beyond its --memory.
SORT_MARGIN_MIB = 64


@dataclass(frozen=True)
class Job:
    stock: Run
    # Each way of doing the job with hferry, under the name of its line in the report.
    hferry: Mapping[str, Run]
    check: Callable[[Case], None]
    # How many times less than the stock tool hferry should take: wall time by shape, and client CPU.
    wall_targets: Mapping[str, float] = field(default_factory=dict)
    cpu_target: float | None = None
    shapes: tuple[str, ...] = (*USUAL, *UNUSUAL)
    peak_mib: int = MEMORY_LIMIT_MIB


BULK_SHAPES = ("records", "metrics", *ENCODED)

JOBS = {
    "export": Job(
        stock=lambda c: c.stock("Export", c.source, c.output),
        hferry={"export": lambda c: c.hferry("export", c.source, c.output)},
        check=Case.check_export,
        wall_targets=dict.fromkeys(USUAL, 4),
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
    "hfiles": Job(
        stock=lambda c: c.stock_hfiles(c.stock_export()),
        hferry={
            "--hfiles, stock export": lambda c: c.hferry(
                "import", c.fresh_target(), c.stock_export(), "--hfiles", c.output
            ),
            "--hfiles, own export": lambda c: c.hferry(
                "import", c.fresh_target(), c.hferry_export(), "--hfiles", c.output
            ),
        },
        check=Case.check_hfiles,
        wall_targets={shape: 8 if shape in ENCODED else 15 for shape in BULK_SHAPES},
        shapes=BULK_SHAPES,
    ),
    "bulk-import": Job(
        stock=lambda c: c.stock_bulk_import(c.stock_export()),
        hferry={
            "import --bulk, stock export": lambda c: c.bulk_import(c.stock_export()),
            "import --bulk, own export": lambda c: c.bulk_import(c.hferry_export()),
        },
        check=Case.check_target,
        wall_targets=dict.fromkeys(BULK_SHAPES, 8),
        shapes=(*BULK_SHAPES, *UNUSUAL),
    ),
    "bulk-shuffled": Job(
        stock=lambda c: c.stock_bulk_import(c.shuffled_export()),
        hferry={"import --bulk, shuffled": lambda c: c.bulk_import(c.shuffled_export(), "--memory=256MiB")},
        check=Case.check_target,
        wall_targets=dict.fromkeys(BULK_SHAPES, 5),
        shapes=BULK_SHAPES,
        peak_mib=256 + SORT_MARGIN_MIB,
    ),
    "verify": Job(
        stock=Case.stock_comparison,
        hferry={"verify two tables": lambda c: c.hferry("verify", c.source, c.copied_target())},
        check=Case.check_target,
        wall_targets={"records": 3, "metrics": 3},
        shapes=("records", "metrics"),
    ),
    "increment": Job(
        stock=lambda c: c.stock("Export", c.touched_target(), c.output),
        hferry={"export --base, 1% changed": Case.increment},
        check=Case.check_increment,
        wall_targets={"records": 2, "metrics": 2},
        shapes=("records", "metrics"),
    ),
    "text": Job(
        stock=text.stock,
        hferry={"import text": text.hferry},
        check=Case.check_target,
        wall_targets={"records": 2},
        shapes=("records",),
    ),
    "text-hfiles": Job(
        stock=lambda c: text.stock(c, f"-Dimporttsv.bulk.output={c.output}"),
        hferry={"import text --hfiles": lambda c: text.hferry(c, "--hfiles", c.output)},
        check=Case.check_hfiles,
        wall_targets={"records": 8},
        shapes=("records",),
    ),
    "bulk-copy": Job(
        stock=lambda c: c.stock(
            "CopyTable", "--cacheRow=100000", "--bulkload", f"--new.name={c.fresh_target()}", c.source
        ),
        hferry={"copy --bulk": lambda c: c.hferry("copy", c.source, c.fresh_target(), "--bulk")},
        check=Case.check_target,
        wall_targets=dict.fromkeys(BULK_SHAPES, 4),
        shapes=(*BULK_SHAPES, *UNUSUAL),
    ),
    "snapshot-export": Job(
        stock=lambda c: c.stock("Export", c.source, c.output),
        hferry={"export --snapshot": lambda c: c.hferry("export", "--snapshot", c.snapshot(), c.output)},
        check=Case.check_export,
        wall_targets=dict.fromkeys((*USUAL, *ENCODED), 6),
        shapes=(*USUAL, *ENCODED, *UNUSUAL),
    ),
    "snapshot-copy": Job(
        stock=lambda c: c.stock(
            "CopyTable", "--snapshot", "--bulkload", f"--new.name={c.fresh_target()}", c.snapshot()
        ),
        hferry={
            "copy --snapshot --bulk": lambda c: c.hferry("copy", "--snapshot", c.snapshot(), c.fresh_target(), "--bulk")
        },
        check=Case.check_target,
        wall_targets=dict.fromkeys(BULK_SHAPES, 6),
        shapes=BULK_SHAPES,
    ),
}


@dataclass(frozen=True)
class Limit:
    """A table on which hferry alone does some jobs, within a memory limit and perhaps a time."""

    name: str
    case: Callable[[Bench], Case]
    # Each under its name in the report, with the job whose check it takes.
    runs: Mapping[str, tuple[Job, Run]]
    seconds: float | None = None
    peak_mib: int = MEMORY_LIMIT_MIB


def ten_rows(bench: Bench) -> Case:
    return Case(bench, "ten_rows", "fill {} records 10 1", UNUSUAL["one-region"])


def limits(size: str) -> list[Limit]:
    mib = 1024 if size != "quick" else 64
    lines = {"export": "export", "import": "import, own export", "copy": "copy"}
    direct = {name: (JOBS[name], JOBS[name].hferry[line]) for name, line in lines.items()}
    bulk = {"import --bulk": (JOBS["bulk-import"], JOBS["bulk-import"].hferry["import --bulk, own export"])}

    # At full size 1.4 GB of records and 0.2 GB in the one row, which is over ten times the memory.
    memory, cells = (128 if size != "quick" else 16), round(5_000_000 * SIZES[size])
    fill = f"fill {{0}} records {USUAL['records'].rows_at(size)} 1\nbigrow {{0}} 8 {cells} 12"

    # At full size 1 GB of text.
    for_text = 96 if size != "quick" else 16

    def sort_text(case: Case) -> Cost:
        return text.hferry(case, "--bulk", f"--memory={for_text}MiB")

    def sort(case: Case) -> Cost:
        return case.bulk_import(case.shuffled_export(), f"--memory={memory}MiB")

    return [
        Limit("ten rows", ten_rows, direct | bulk, seconds=0.3),
        Limit(
            f"one row of {mib} MiB",
            lambda bench: Case(bench, f"row_{mib}", f"bigrow {{}} row {mib * 16} 65536", UNUSUAL["one-region"]),
            direct | bulk,
        ),
        Limit(
            f"shuffled records and a row of {cells:,} cells",
            lambda bench: Case(bench, f"sorter_{size}", fill),
            {f"import --bulk --memory {memory}MiB": (JOBS["bulk-shuffled"], sort)},
            peak_mib=memory + SORT_MARGIN_MIB,
        ),
        Limit(
            "records as text",
            lambda bench: Case.of(bench, "records", size),
            {f"import text --bulk --memory {for_text}MiB": (JOBS["text"], sort_text)},
            peak_mib=for_text + SORT_MARGIN_MIB,
        ),
    ]
