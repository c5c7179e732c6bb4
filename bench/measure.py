"""Drive one workload against one server, audit what it did, and measure it."""

from __future__ import annotations

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from servers import PASSWORD, Server, pg_tool
from workloads import Job, Setup, Workload


class Run(NamedTuple):
    transactions: int
    per_second: float
    p99_ms: float


class Result(NamedTuple):
    per_second: float
    cpu_us: float
    p99_ms: float


def number(pattern: str, text: str) -> float:
    if found := re.search(pattern, text):
        return float(found[1])
    raise RuntimeError(f"no {pattern!r} in the client's report")


def sysbench(server: Server, setup: Setup, *words: str) -> str:
    options = (
        f"--db-driver=pgsql --pgsql-host=127.0.0.1 --pgsql-port={server.port} --pgsql-db=postgres "
        f"--pgsql-user=postgres --pgsql-password={PASSWORD} --rand-type=uniform --percentile=99 "
        f"--tables=4 --table-size={setup.sysbench_rows}"
    )
    return server.run("sysbench", *options.split(), *words)


def load(server: Server, setup: Setup) -> None:
    if setup.pgbench_init:
        server.run(pg_tool("pgbench"), "-i", "-q", *setup.pgbench_init.split())
    if setup.sysbench_rows:
        sysbench(server, setup, "oltp_read_write", "prepare")
    if setup.schema:
        server.script(setup.schema)
    server.sql("VACUUM ANALYZE")


def drive(server: Server, work: Workload, seconds: int) -> Run:
    """Run the workload for so many seconds or, if that is zero, once for each client."""
    if work.sysbench:
        length = f"--time={seconds}" if seconds else f"--events={work.clients}"
        options = f"--threads={work.clients} {length} {work.sysbench} run"
        report = sysbench(server, work.setup, *options.split())
        return Run(
            int(number(r"transactions: +(\d+)", report)),
            number(r"transactions: +\d+ +\(([\d.]+)", report),
            number(r"99th percentile: +([\d.]+)", report),
        )
    with tempfile.TemporaryDirectory() as scratch:
        length = f"-T {seconds}" if seconds else "-t 1"
        options = f"-n -c {work.clients} -j {min(work.clients, 2)} {length} {work.pgbench}"
        sampled = 0.2 if seconds and work.clients > 4 else 1
        options += f" -l --sampling-rate={sampled} --log-prefix={scratch}/latency"
        for place, (script, weight) in enumerate([(work.script, 1)] if work.script else work.mix):
            Path(scratch, f"script{place}").write_text(script)
            options += f" -f {scratch}/script{place}@{weight}"
        report = server.run(pg_tool("pgbench"), *options.split(), extra=dict(work.environment))
        logs = [log.read_text() for log in Path(scratch).glob("latency*")]
    if number(r"failed transactions: (\d+)", report):
        raise RuntimeError(f"transactions failed on {server.name}")
    latencies = sorted(int(line.split()[2]) for log in logs for line in log.splitlines())
    return Run(
        int(number(r"actually processed: (\d+)", report)),
        number(r"tps = ([\d.]+)", report),
        latencies[len(latencies) * 99 // 100] / 1000 if latencies else 0,
    )


@contextmanager
def side_connection(server: Server, work: Workload) -> Iterator[None]:
    """Keep up the workload's disturbance, and fail if it did not last."""
    if not (work.held_open or work.repeated):
        yield
        return
    psql = [pg_tool("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1"]
    with subprocess.Popen(
        psql, env=server.env, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as side:
        assert side.stdin and side.stdout
        loop = work.repeated.replace(";", "\\;") + "SELECT 1 \\watch 0.02" if work.repeated else ""
        started = time.monotonic()
        print(work.held_open, "\\echo ready", loop, sep="\n", file=side.stdin, flush=True)
        try:
            ready = "ready\n" in side.stdout
            yield
            if not ready or side.poll() is not None:
                raise RuntimeError(f"the second connection failed on {server.name}")
        finally:
            side.terminate()
        if loop and side.stdout.read().count("1") < 10 * (time.monotonic() - started):
            raise RuntimeError(f"the second connection was starved on {server.name}")


@contextmanager
def audit(server: Server, work: Workload) -> Iterator[list[Run]]:
    """Check that the runs appended to the yielded list did the work they reported."""
    before = int(server.sql(work.counter))
    runs: list[Run] = []
    yield runs
    grown = int(server.sql(work.counter)) - before
    due = sum(run.transactions for run in runs) * work.step
    if grown < due or (work.step == 1 and grown != due):
        raise RuntimeError(f"{server.name}: {work.counter} grew by {grown}, not {due}")
    if work.invariant and server.sql(work.invariant) != "t":
        raise RuntimeError(f"{server.name}: false: {work.invariant}")


def measure(server: Server, work: Workload, seconds: int) -> Result:
    """One round. What it costs to connect is measured first, and left out."""

    def cpu_of(length: int) -> float:
        before, processes = server.cpu_seconds(), len(server.process_tree())
        runs.append(drive(server, work, length))
        server.await_processes(processes)
        return server.cpu_seconds() - before

    if work.vacuum:
        server.sql("VACUUM")
    with side_connection(server, work), audit(server, work) as runs:
        started = time.monotonic()
        connecting = cpu_of(0)
        (first,) = runs
        if work.clients > 4 or work.clients < first.per_second * seconds:
            cpu = cpu_of(seconds + int(time.monotonic() - started)) - connecting
            transactions = runs[1].transactions - first.transactions
        else:  # one transaction for each client has filled the round
            cpu, transactions = connecting, first.transactions
    if cpu <= 0:
        raise RuntimeError(f"{server.name}: connecting cost more than the whole round")
    return Result(runs[-1].per_second, cpu * 1e6 / max(transactions, 1), runs[-1].p99_ms)


def time_job(server: Server, job: Job) -> Result:
    server.script(job.before)
    before, processes, started = server.cpu_seconds(), len(server.process_tree()), time.monotonic()
    if job.command:
        program, *arguments = job.command.split()
        server.run(pg_tool(program), *arguments)
    else:
        server.script(job.script)
    seconds = time.monotonic() - started
    server.await_processes(processes)
    return Result(1 / seconds, (server.cpu_seconds() - before) * 1e6, seconds * 1000)
