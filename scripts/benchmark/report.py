"""The results as Markdown tables."""

from collections.abc import Sequence

from .jobs import LEAST_RATIO, MEMORY_LIMIT_MIB, Job, Limit
from .measure import Cost
from .shapes import USUAL

RATIO_COLUMNS = [
    *["Job", "Shape", "Wall s", "Stock", "Ratio", "CPU s", "Stock", "Ratio"],
    *["Peak MiB", "Stock", "Server CPU s"],
]
GATEWAY_COLUMNS = [
    *["Job", "Shape", "Wall s", "happybase", "Ratio", "Gateway CPU s", "HBase CPU s", "Over their limit"],
    *["CPU s", "happybase", "Ratio", "Peak MiB"],
]
LIMIT_COLUMNS = ["Job", "Table", "Wall s", "CPU s", "Peak MiB"]


def ratio_row(name: str, shape: str, job: Job, ours: Cost, stock: Cost | None) -> list[str]:
    wall, cpu, peak = f"{ours.wall:.2f}", f"{ours.cpu:.2f}", _peak(ours, job.peak_mib)
    server = f"{ours.hbase_cpu:.1f}"
    if stock is None:
        return [name, shape, wall, "", "", cpu, "", "", peak, "", server]
    walls = [wall, f"{stock.wall:.1f}", _ratio(stock.wall / ours.wall, job.wall_targets.get(shape, LEAST_RATIO))]
    cpus = [cpu, f"{stock.cpu:.1f}", _ratio(stock.cpu / ours.cpu, job.cpu_target if shape in USUAL else None)]
    return [name, shape, *walls, *cpus, peak, f"{stock.peak_mib:.0f}", server]


def gateway_row(name: str, shape: str, ours: Cost, theirs: Cost | None, cores: int, has_target: bool) -> list[str]:
    """The limit is the time that the gateway and HBase need on these cores. Either wall target is enough."""
    over = ours.wall / ((ours.gateway_cpu + ours.hbase_cpu) / cores) - 1
    verdict = _verdict(over <= 0.15, "15%") if has_target else ""
    limit = [f"{ours.gateway_cpu:.1f}", f"{ours.hbase_cpu:.1f}", f"{over:.0%}{verdict}"]
    walls = cpus = ["", ""]
    if theirs:
        walls = [f"{theirs.wall:.1f}", _ratio(theirs.wall / ours.wall, 2 if has_target else None)]
        cpus = [f"{theirs.cpu:.1f}", _ratio(theirs.cpu / ours.cpu, 5 if has_target else None)]
    return [name, shape, f"{ours.wall:.2f}", *walls, *limit, f"{ours.cpu:.2f}", *cpus, _peak(ours, MEMORY_LIMIT_MIB)]


def limit_row(name: str, limit: Limit, ours: Cost) -> list[str]:
    seconds = limit.seconds
    wall = f"{ours.wall:.2f}" + (_verdict(ours.wall < seconds, f"{seconds:g}") if seconds else "")
    return [name, limit.name, wall, f"{ours.cpu:.2f}", _peak(ours, limit.peak_mib)]


def _peak(cost: Cost, limit: int) -> str:
    return f"{cost.peak_mib:.0f}" + _verdict(cost.peak_mib <= limit, str(limit))


def _ratio(ratio: float, target: float | None) -> str:
    # Rounded down, so that a near miss does not read as the target.
    return f"{int(ratio * 10) / 10:.1f}x" + (_verdict(ratio >= target, f"{target:g}x") if target else "")


def _verdict(met: bool, target: str) -> str:
    return f" (meets {target})" if met else f" (**misses {target}**)"


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    print()
    for row in [columns, ["-" * width for width in widths], *rows]:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
