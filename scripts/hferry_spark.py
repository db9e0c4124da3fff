#!/usr/bin/env python3
"""Runs an hferry command on Apache Spark: spark-submit hferry_spark.py [OPTION]... COMMAND [ARGUMENT]...

hferry plans and finishes the job on the driver, and each Spark task runs one share of it.
"""

import argparse
import contextlib
import ctypes
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from py4j.protocol import Py4JJavaError  # type: ignore[import-not-found]
from pyspark import AccumulatorParam, SparkConf, SparkContext, SparkFiles, TaskContext  # type: ignore[import-not-found]

OUTPUT_FLAGS = ("--json", "-q", "--quiet", "-v", "--verbose")
# Bad usage and damaged data, which another attempt would meet again.
FINAL_STATUSES = (2, 3)
PR_SET_PDEATHSIG = 1
RESUME = "A run with --resume keeps the cells that shares have moved. To give up instead, remove {}"

# By their paths in the plan's folder.
Files = dict[str, bytes]
Failure = tuple[int, str]


class Delivery(AccumulatorParam):  # type: ignore[misc]
    """Stores each task's outcome on the driver as the task ends, so that a job that fails can be resumed."""

    def __init__(self, plan: str) -> None:
        self.plan = plan

    def zero(self, _: Files) -> Files:
        return {}

    def addInPlace(self, held: Files, new: Files) -> Files:  # noqa: N802
        if TaskContext.get():
            return held | new
        for name, outcome in new.items():
            # Of two attempts the first counts.
            with contextlib.suppress(FileExistsError), Path(self.plan, name).open("xb") as file:
                file.write(outcome)
        return held


@dataclass(frozen=True)
class Worker:
    binary: str
    # None if the plan is on the driver, and its files travel with the tasks.
    plan: str | None
    options: list[str]
    # Whose the plan's folder is, on an HDFS without Kerberos.
    user: str

    def run(self, number: int, files: Files) -> tuple[Files, Failure | None]:
        with tempfile.TemporaryDirectory(dir=".") as scratch:
            copy = Path(scratch, "plan")
            for name, contents in files.items():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(contents)
            libc = ctypes.CDLL(None)
            end = subprocess.run(
                [SparkFiles.get(self.binary), "share", "-q", *self.options, self.plan or copy, str(number)],
                env=os.environ | {"TMPDIR": os.path.abspath(scratch), "HADOOP_USER_NAME": self.user},
                stderr=subprocess.PIPE,
                errors="replace",
                # Spark ends a task by killing this process.
                preexec_fn=lambda: libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM),
            )
            sys.stderr.write(end.stderr)
            if end.returncode not in (0, *FINAL_STATUSES):
                raise RuntimeError(f"hferry ended with status {end.returncode}:\n{end.stderr}")
            outcomes = {str(path.relative_to(copy)): path.read_bytes() for path in copy.glob("*/done-*")}
            return outcomes, (end.returncode, end.stderr) if end.returncode else None


def run_shares(spark: SparkContext, worker: Worker, plan: str, count: int) -> Failure | None:
    shares: list[tuple[int, Files]] = [(number, {}) for number in range(count)]
    if not worker.plan:
        last = max(Path(plan).iterdir(), key=lambda folder: int(folder.name.removeprefix("round-")))
        for number, files in shares:
            files[f"{last.name}/share-{number}.json"] = (last / f"share-{number}.json").read_bytes()
    delivered = spark.accumulator({}, Delivery(plan))

    def task(share: tuple[int, Files]) -> Failure | None:
        outcomes, failure = worker.run(*share)
        delivered.add(outcomes)
        return failure

    try:
        return next(filter(None, spark.parallelize(shares, max(count, 1)).map(task).collect()), None)
    except Py4JJavaError as error:
        cause = str(error.java_exception.getMessage())
        own = re.search("^error: .*", cause, re.MULTILINE)
        return 1, (own[0] if own else f"error: {cause.splitlines()[0]}") + "\n"


def try_binary(spark: SparkContext, name: str, tasks: int) -> str:
    """Waits for executors, and returns why they cannot run the binary. That is better known before the plan writes."""

    def task(_: int) -> str:
        try:
            return subprocess.run([SparkFiles.get(name), "--version"], capture_output=True, errors="replace").stderr
        except OSError as error:
            return str(error)

    return str(spark.range(tasks, numSlices=tasks).map(task).max())


def count_workers(spark: SparkContext, cores_per_task: int) -> int:
    """Executors may still be starting, so what was asked for counts too."""

    def number(key: str, default: int = 0) -> int:
        return int(spark.getConf().get(f"spark.{key}", str(default)))

    asked = number("cores.max") or number("executor.instances") * number("executor.cores", 1)
    return max(1, max(asked, int(spark.defaultParallelism)) // cores_per_task)


def picked(words: list[str], *names: str) -> list[str]:
    """These options with their values, for another step that needs them too."""
    apart = [f"{word}={value}" for word, value in itertools.pairwise(words) if word in names]
    return apart + [word for word in words if word.startswith(tuple(f"{name}=" for name in names))]


def run(options: argparse.Namespace, binary: str, plan: str) -> int:
    words: list[str] = options.command
    conf = SparkConf().setIfMissing("spark.app.name", f"hferry {words[0]}").setIfMissing("spark.log.level", "WARN")
    if any(word.partition("=")[0] == "--rate" for word in words):
        # A second attempt beside the first would exceed it.
        conf.set("spark.speculation", "false")
    with SparkContext(conf=conf) as spark:
        spark.addFile(binary)
        cores = int(spark.getConf().get("spark.task.cpus", "1"))
        login = picked(words, "--user", "--keytab", "--ticket-cache") if plan.startswith("hdfs:") else []
        user = os.environ.get("HADOOP_USER_NAME") or pwd.getpwuid(os.geteuid()).pw_name
        worker = Worker(Path(binary).name, plan if options.plan_dir else None, [f"--jobs={2 * cores}", *login], user)
        if cause := try_binary(spark, worker.binary, count_workers(spark, cores)):
            print(f"error: {binary} does not run on the workers: {cause.strip()}; build it there", file=sys.stderr)
            return 1
        workers = options.workers or count_workers(spark, cores)
        step = ["plan", f"--workers={workers}", "--finish-here", *["--mounted"] * options.mounted, *login, plan, *words]
        while True:
            end = subprocess.run([binary, *step], stdout=subprocess.PIPE)
            if not end.stdout.strip().isdigit():
                sys.stdout.buffer.write(end.stdout)
                return end.returncode if end.returncode >= 0 else 1
            step = ["finish", plan, *login, *picked(words, "--metrics-file"), *filter(OUTPUT_FLAGS.__contains__, words)]
            if failure := run_shares(spark, worker, plan, int(end.stdout)):
                # It refuses, and records that in the metrics file. The share knows the cause better.
                refusal = subprocess.run([binary, *step], capture_output=True).stdout
                if "--json" in words and refusal:
                    cause = failure[1].rpartition("error: ")[2].strip()
                    print(json.dumps(json.loads(refusal) | {"error": cause}, indent=2), flush=True)
                print(failure[1] + (RESUME if words[0] != "verify" else "Remove {}").format(plan), file=sys.stderr)
                return failure[0]


def main() -> int:
    parser = argparse.ArgumentParser(prog="hferry_spark.py", description=__doc__, allow_abbrev=False)
    parser.add_argument("--hferry", metavar="FILE", help="the binary [default: beside this file, here, or on PATH]")
    parser.add_argument("--workers", type=int, metavar="N", help="how many tasks run at once [default: Spark's cores]")
    parser.add_argument("--plan-dir", metavar="URI", help="keep the plan where all machines see it, not on the driver")
    parser.add_argument("--mounted", action="store_true", help="allow local paths, because every machine mounts them")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="export, import, copy or verify, as for hferry")
    options = parser.parse_args()
    places = os.pathsep.join([str(Path(__file__).resolve().parent), ".", *os.get_exec_path()])
    binary = shutil.which(options.hferry or "hferry", path=places)
    if not options.command or not binary:
        parser.error("name a command" if binary else "cannot find the hferry binary: name it with --hferry")
    parent = options.plan_dir or os.environ.get("TMPDIR") or "/var/tmp"
    plan = f"{parent.rstrip('/')}/hferry-plan-{uuid.uuid4().hex}"
    try:
        return run(options, os.path.abspath(binary), plan)
    except KeyboardInterrupt:
        print(f"error: interrupted\n{RESUME.format(plan)}", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
