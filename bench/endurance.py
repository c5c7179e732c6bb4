"""Measure Unlatch alone: memory, stalls, recovery, scans beside short work, and a replica."""

from __future__ import annotations

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from measure import drive, load, number
from servers import Replica, Server, Unlatch, pg_tool
from workloads import CACHED, READ, SUM, TRANSFER, Workload, pipelined


def memory_kb(server: Server, field: str) -> float:
    return number(rf"{field}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())


def idle_connections(binary: Path, count: int, scratch: Path) -> None:
    """pgbench connects each client, runs one query on it, and leaves it idle."""
    script = scratch / "idle"
    script.write_text("SELECT abalance FROM pgbench_accounts WHERE aid = 1;\n\\sleep 600 s\n")
    with Unlatch(binary, {"max_connections": str(count + 10)}) as server:
        server.run(pg_tool("pgbench"), "-i", "-q")
        before, descriptors = memory_kb(server, "VmRSS"), Path(f"/proc/{server.process.pid}/fd")
        command = [pg_tool("pgbench"), "-n", "-M", "prepared", "-j", "2", "-f", str(script)]
        with subprocess.Popen([*command, "-c", str(count)], env=server.env) as clients:
            while len(list(descriptors.iterdir())) < count and clients.poll() is None:
                time.sleep(0.5)
            time.sleep(3)
            each = (memory_kb(server, "VmRSS") - before) / count
            if clients.poll() is not None:
                raise RuntimeError("pgbench could not open so many connections")
            clients.terminate()
    print(f"{count} idle connections: {each:.1f} KB each", flush=True)


def long_run(binary: Path, seconds: int, cache_mb: int, scratch: Path) -> None:
    settings = {"shared_buffers": f"{cache_mb}MB", "checkpoint_timeout": "60s"}
    with Unlatch(binary, settings) as server:
        server.run(pg_tool("pgbench"), "-i", "-q", "-s", "50")
        server.stop()  # so that the peak is the run's, not the load's
        server.start()
        options = f"-n -M prepared -c 64 -j 2 -T {seconds} -l --aggregate-interval=1".split()
        prefix = f"--log-prefix={scratch}/seconds"
        report = server.run(pg_tool("pgbench"), *options, prefix, timeout=seconds + 60)
        peak_mb = memory_kb(server, "VmHWM") / 1024
    rows = [row for log in scratch.glob("seconds*") for row in log.read_text().splitlines()]
    slowest_ms = max(int(row.split()[5]) for row in rows) / 1000
    rate = number(r"tps = ([\d.]+)", report)
    print(f"{seconds} s of TPC-B, a checkpoint a minute: {rate:.0f}/s, slowest {slowest_ms:.0f} ms")
    print(f"peak memory {peak_mb:.0f} MB with shared_buffers={cache_mb}MB")


def large_transactions(binary: Path, gigabytes: int) -> None:
    rows = (gigabytes << 30) // 1000
    insert = f"INSERT INTO t SELECT n, '' FROM generate_series(1, {rows}) AS n"
    with Unlatch(binary, {"shared_buffers": "128MB"}) as server:
        server.sql("CREATE TABLE t (n int, filler char(1000))")
        for ending in ("ROLLBACK", "COMMIT"):
            server.sql(f"BEGIN; {insert}; {ending}")
        if int(server.sql("SELECT count(*) FROM t")) != rows:
            raise RuntimeError("the table has the wrong number of rows")
        peak_mb = memory_kb(server, "VmHWM") / 1024
    print(f"{gigabytes} GB rolled back, then committed: peak memory {peak_mb:.0f} MB", flush=True)


def start_ms(server: Server) -> float:
    """Until the first query is answered. It includes starting psql."""
    started = time.monotonic()
    server.start()
    return (time.monotonic() - started) * 1000


def recovery(binary: Path, scratch: Path) -> None:
    """Replays the fastest writing of transactions that there is: pipelined TPC-B."""
    script, seconds = scratch / "transfer", 5
    script.write_text(pipelined(TRANSFER))
    with Unlatch(binary, {"shared_buffers": "2GB"}) as server:
        server.run(pg_tool("pgbench"), "-i", "-q", "-s", "50")
        server.stop()
        print(f"a clean start answers after {start_ms(server):.0f} ms")
        options = f"-n -M prepared -c 64 -j 2 -T {seconds} -f {script}".split()
        count = number(r"actually processed: (\d+)", server.run(pg_tool("pgbench"), *options))
        server.crash()
        print(
            f"{count:.0f} commits of {seconds} s recover in {start_ms(server):.0f} ms", flush=True
        )


def neighbours(binary: Path, seconds: int) -> None:
    """One client's point selects leave their worker idle often enough for a scan to borrow it."""
    selects = Workload("selects", CACHED, clients=1, pgbench=READ)
    with Unlatch(binary, {"shared_buffers": "2GB"}) as server, ThreadPoolExecutor() as threads:
        load(server, CACHED)
        server.sql("CHECKPOINT")
        print(f"selects alone: p99 {drive(server, selects, seconds).p99_ms:.2f} ms")
        for helpers in (0, 2):
            options = ("PGOPTIONS", f"-c max_parallel_workers_per_gather={helpers}")
            scan = replace(selects, pgbench="", script=SUM, environment=(options,))
            scans = threads.submit(drive, server, scan, seconds)
            p99_ms, rate = drive(server, selects, seconds).p99_ms, scans.result().per_second
            print(f"beside {rate:.0f} scans/s with up to {helpers} helpers: p99 {p99_ms:.2f} ms")


def replication(binary: Path, seconds: int) -> None:
    """The lag is the log that the replica has yet to apply, as the time that it took to write."""
    settings, transfers = {"shared_buffers": "2GB"}, Workload("tpcb", CACHED, clients=64)
    written = "SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), '0/0')"
    behind = "SELECT pg_wal_lsn_diff(pg_current_wal_lsn(), replay_lsn) FROM pg_stat_replication"
    with Unlatch(binary, settings) as primary, ThreadPoolExecutor() as threads:
        load(primary, CACHED)
        with Replica(primary) as replica:
            for required in ("", "*"):
                primary.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{required}'")
                primary.sql("SELECT pg_reload_conf()")
                before, lags = int(primary.sql(written)), []
                run = threads.submit(drive, primary, transfers, seconds)
                while not run.done():
                    time.sleep(0.5)
                    lags.append(int(primary.sql(behind)))
                lag_ms = max(lags) * seconds * 1000 / (int(primary.sql(written)) - before)
                mode, rate = "synchronous" if required else "asynchronous", run.result().per_second
                print(f"{mode} replica: {rate:.0f}/s, at most {lag_ms:.0f} ms behind", flush=True)
            time.sleep(1)
            books = "SELECT count(*), sum(delta) FROM pgbench_history"
            if replica.sql(books) != primary.sql(books):
                raise RuntimeError("the replica lacks commits")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unlatch", type=Path, required=True, help="the release binary")
    names = "idle large recovery neighbours replica long"
    parser.add_argument("parts", nargs="*", help=f"any of: {names}; default: all")
    parser.add_argument("--seconds", type=int, default=600, help="of the long run")
    args = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as scratch:
        parts: dict[str, Callable[[], None]] = {
            "idle": lambda: idle_connections(args.unlatch, 10_000, Path(scratch)),
            "large": lambda: large_transactions(args.unlatch, 4),
            "recovery": lambda: recovery(args.unlatch, Path(scratch)),
            "neighbours": lambda: neighbours(args.unlatch, 10),
            "replica": lambda: replication(args.unlatch, 20),
            "long": lambda: long_run(args.unlatch, args.seconds, 1024, Path(scratch)),
        }
        for name in args.parts or parts:
            parts[name]()


if __name__ == "__main__":
    main()
