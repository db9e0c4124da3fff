"""The same jobs on two Spark workers of one core each, and the plan and finish of very many ranges."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from .case import Case
from .measure import Cost, measure, typical
from .server import ROOT

SPARK = str(ROOT / "scripts/spark")
TARGET = 1.2
COLUMNS = ["Job", "Shape", "One process s", "On Spark s", "Ratio", "With Spark's start s"]
RANGES_COLUMNS = ["Job", "Ranges", "Plan s", "Finish s", "Plan MiB", "Finish MiB"]

Words = list[str | Path]
JOBS: dict[str, tuple[Callable[[Case], Words], Callable[[Case], None]]] = {
    "export": (lambda c: ["export", c.source, c.output], Case.check_export),
    "import": (lambda c: ["import", c.fresh_target(), c.hferry_export()], Case.check_target),
    "import --bulk": (lambda c: ["import", c.fresh_target(), c.hferry_export(), "--bulk"], Case.check_target),
    "copy": (lambda c: ["copy", c.source, c.fresh_target()], Case.check_target),
}


def submit(case: Case, folder: Path, words: Words) -> tuple[float, float]:
    """The seconds from the start of the plan to the end of the finish, which the summary gives, and those in all."""
    case.server.settle()
    launcher = [ROOT / "scripts/hferry_spark.py", "--hferry", case.bench.binary, "--mounted"]
    both = ["--total-executor-cores", "2", "-c", "spark.scheduler.minRegisteredResourcesRatio=1"]
    command = [SPARK, "submit", folder, *both, *launcher, *words, "--json", "-q"]
    with (folder / "summary").open("w+") as summary:
        cost = measure([*map(str, command)], case.server.environment, summary)
        summary.seek(0)
        return json.load(summary)["seconds"], cost.wall


def compare(case: Case, shape: str, repeat: int) -> Iterator[list[str]]:
    folder = case.bench.folder / "spark"
    subprocess.run([SPARK, "start", folder, "auto"], check=True)
    try:
        for name, (words, check) in JOBS.items():
            alone, shared = [], []
            for _ in range(repeat):
                case.prepare()
                alone.append(case.hferry(*words(case)))
                case.prepare()
                shared.append(submit(case, folder, words(case)))
                print(f"{case.source}: {name}: {alone[-1].wall:.2f} s, on Spark {shared[-1]}", file=sys.stderr)
                if case.bench.check:
                    check(case)
            one, (job, whole) = typical(alone).wall, sorted(shared)[repeat // 2]
            verdict = f"{job / one:.2f}x ({'meets' if job / one <= TARGET else '**misses**'} {TARGET}x)"
            yield [name, shape, f"{one:.2f}", f"{job:.2f}", verdict, f"{whole:.1f}"]
    finally:
        subprocess.run([SPARK, "stop", folder], check=True)
        shutil.rmtree(folder)
    case.clear()


def many_ranges(case: Case, count: int) -> Iterator[list[str]]:
    """No server here can hold that many regions, so they are those of a snapshot that Java writes, and empty."""
    root, plan, shares = case.bench.folder / "regions", case.bench.folder / "plan", 20

    def steps(*job: str | Path) -> list[str]:
        costs: list[Cost] = [case.hferry("plan", plan, f"--shares={shares}", "--mounted", *job)]
        for number in range(shares):
            subprocess.run([case.bench.binary, "share", "-q", "--jobs=16", plan, str(number)], check=True)
        costs.append(case.hferry("finish", plan))
        return [str(job[0]), f"{count:,}", *(f"{c.wall:.2f}" for c in costs), *(f"{c.peak_mib:.0f}" for c in costs)]

    case.clear()
    try:
        case.server.judge(f"manyregions {case.source} {root} many {count}")
        yield steps("export", "--snapshot", "many", "--root-dir", root, case.output)
        yield steps("import", case.fresh_target(), case.output)
    finally:
        for folder in (root, plan):
            shutil.rmtree(folder, ignore_errors=True)
    case.clear()
