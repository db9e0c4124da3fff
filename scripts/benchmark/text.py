"""The records as one tab-separated file in random order, and the ways to load it."""

from itertools import groupby
from pathlib import Path
from subprocess import PIPE, Popen

from .case import Case
from .measure import Cost

COLUMNS = ",".join(["HBASE_ROW_KEY", "HBASE_TS_KEY", *(f"f:field{n}" for n in range(10))])


def file(case: Case) -> Path:
    """Java compares what is loaded with the table, so a fault in making this file cannot pass."""

    def make(folder: Path) -> None:
        folder.mkdir()
        cells = [str(case.bench.binary), "inspect", str(case.hferry_export()), "--cells"]
        # Held in this process, the lines would count towards the peak memory of every later child.
        shuffle = ["shuf", "-o", str(folder / "records.tsv")]
        with Popen(cells, stdout=PIPE) as dump, Popen(shuffle, stdin=PIPE) as output:
            assert dump.stdout and output.stdin
            rows = groupby((line.rstrip(b"\n").split(b"\t") for line in dump.stdout), lambda cell: (cell[0], cell[2]))
            output.stdin.writelines(b"\t".join([*start, *(cell[4] for cell in row)]) + b"\n" for start, row in rows)

    return case.input("text", make) / "records.tsv"


def stock(case: Case, *keys: str) -> Cost:
    return case.stock("ImportTsv", f"-Dimporttsv.columns={COLUMNS}", *keys, case.fresh_target(), file(case))


def hferry(case: Case, *options: str | Path) -> Cost:
    return case.hferry("import", case.fresh_target(), file(case), "--columns", COLUMNS, *options)
