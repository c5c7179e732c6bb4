"""The workloads and sweeps, and the data that each runs on."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Setup:
    """The data loaded into both servers, and the settings that both are given."""

    name: str
    pgbench_init: str = ""
    schema: str = ""
    sysbench_rows: int = 0
    cache: str = "2GB"
    fsync: str = "on"
    ssl: str = "off"
    postgres_only: tuple[tuple[str, str], ...] = ()
    memory_cap_mb: int = 0  # once the data is loaded; it counts the OS cache too


@dataclass(frozen=True)
class Workload:
    name: str
    setup: Setup
    clients: int = 32
    pgbench: str = "-M prepared"
    script: str = ""
    mix: tuple[tuple[str, int], ...] = ()  # several scripts, with their weights
    sysbench: str = ""
    environment: tuple[tuple[str, str], ...] = ()
    held_open: str = ""  # another connection runs this first, and stays in its transaction
    repeated: str = ""  # another connection runs this 50 times a second
    stretch: int = 1  # rounds last this many times longer
    counter: str = "SELECT 0"  # must grow by `step` for each transaction that is reported
    step: int = 0
    invariant: str = ""  # must be true after every round, while `held_open` still is open
    same_answer: str = ""  # both servers must answer it alike
    vacuum: bool = True  # PostgreSQL starts every round without the last one's dead rows


@dataclass(frozen=True)
class Job:
    """Bulk work, timed as a whole: a script for psql, or one of PostgreSQL's programs."""

    name: str
    setup: Setup
    script: str
    command: str
    before: str
    same_answer: str  # both servers must answer it alike afterwards


CACHED = Setup("scale 50", "-s 50")
EVICTING = Setup("scale 50, small cache", "-s 50", cache="64MB")
NEARLY_CACHED = Setup("scale 50, cache slightly too small", "-s 50", cache="640MB")
TINY = Setup("scale 1", "-s 1")
UNCHANGED = Setup("scale 1, never changed", "-s 1")
PARTITIONED = Setup("100 partitions", "-s 10 --partitions 100")
SYSBENCH = Setup("sysbench", sysbench_rows=250_000)
LOG_ONLY = Setup(
    "log only", fsync="off", postgres_only=(("max_wal_size", "1GB"), ("min_wal_size", "1GB"))
)
COUNTER = Setup(
    "counter", schema="CREATE TABLE hits (id int PRIMARY KEY, n bigint); "
    "INSERT INTO hits VALUES (1, 0)",
)  # fmt: skip
QUEUE = Setup(
    "queue", schema="CREATE TABLE jobs (id bigserial PRIMARY KEY, body text); "
    "INSERT INTO jobs (body) SELECT 'waiting' FROM generate_series(1, 100)",
)  # fmt: skip

READ = "-M prepared -S"
SELECT = "\\set aid random(1, 5000000)\nSELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n"
TRANSFER = """\
\\set aid random(1, 5000000)
\\set bid random(1, 50)
\\set tid random(1, 500)
\\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, now());
COMMIT;
"""
ENQUEUE_DEQUEUE = """\
INSERT INTO jobs (body) VALUES ('send the receipt');
DELETE FROM jobs WHERE id = (SELECT id FROM jobs ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);
"""
BALANCED = " AND ".join(
    f"(SELECT sum({table[0]}balance) FROM pgbench_{table}) = sum(delta)"
    for table in ("accounts", "tellers", "branches")
)
SUM = "SELECT sum(abalance) FROM pgbench_accounts;"
ALL_ZERO = "SELECT sum(abalance) = 0 AND count(*) = 100000 FROM pgbench_accounts"
SAME_IDS = "SELECT count(*) = 250000 AND sum(id) = 31250125000 FROM sbtest1"
OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;"
UNCOMMITTED = "BEGIN; UPDATE pgbench_accounts SET abalance = 1 - abalance;"
DDL = "CREATE TABLE scratch (id int PRIMARY KEY); DROP TABLE scratch;"


def pipelined(script: str) -> str:
    return f"\\startpipeline\n{script}\\endpipeline\n"


def banking(work: Workload) -> Workload:
    """A TPC-B workload: every commit leaves one history row, and the books balance."""
    counter = "SELECT count(*) FROM pgbench_history"
    invariant = f"SELECT {BALANCED} FROM pgbench_history"
    return replace(work, counter=counter, step=1, invariant=invariant)


def logging(work: Workload, size: int) -> Workload:
    """A workload of log messages, each of which must advance the log by its whole size."""
    script = f"SELECT pg_logical_emit_message(true, 'test', repeat('0', {size}));"
    counter = "SELECT pg_wal_lsn_diff(pg_current_wal_insert_lsn(), '0/0')"
    return replace(work, script=script, counter=counter, step=size)


WORKLOADS = [
    Workload("select", CACHED, pgbench=READ),
    Workload("select-1", CACHED, clients=1, pgbench=READ),
    Workload("select-800", CACHED, clients=800, pgbench=READ),
    Workload("select-simple", CACHED, pgbench="-M simple -S"),
    Workload("select-pipelined", CACHED, script=pipelined(SELECT * 16)),
    Workload("select-ddl", CACHED, pgbench=READ, repeated=DDL),
    Workload("connect", CACHED, clients=8, pgbench="-S -C"),
    banking(Workload("tpcb", CACHED, clients=64)),
    banking(Workload("tpcb-1", CACHED, clients=1)),
    banking(Workload("tpcb-800", CACHED, clients=800)),
    banking(Workload("tpcb-pipelined", CACHED, clients=64, script=pipelined(TRANSFER))),
    Workload("evict-select", EVICTING, pgbench=READ),
    banking(Workload("evict-tpcb", EVICTING, clients=64)),
    Workload("scan", UNCHANGED, script=SUM, invariant=ALL_ZERO),
    Workload(
        "scan-uncommitted", UNCHANGED, script=SUM, held_open=UNCOMMITTED, invariant=ALL_ZERO
    ),
    banking(Workload("tpcb-hot", TINY, clients=64)),
    banking(Workload("tpcb-old-snapshot", TINY, 8, held_open=OLD_SNAPSHOT, stretch=4)),
    Workload(
        "counter", COUNTER, clients=64, script="UPDATE hits SET n = n + 1 WHERE id = 1;",
        counter="SELECT n FROM hits", step=1,
    ),
    Workload(
        "queue-old-snapshot", QUEUE, clients=8, script=ENQUEUE_DEQUEUE, held_open=OLD_SNAPSHOT,
        invariant="SELECT count(*) = 100 FROM jobs",
    ),
    logging(Workload("wal-1mb", LOG_ONLY, clients=100), 2**20),
    logging(Workload("wal-8kb", LOG_ONLY, clients=100), 2**13),
    Workload("partitions", PARTITIONED, pgbench=READ),
    Workload("sysbench-read", SYSBENCH, sysbench="oltp_read_only"),
    Workload("sysbench-write", SYSBENCH, sysbench="oltp_write_only", invariant=SAME_IDS),
    Workload("sysbench-mixed", SYSBENCH, sysbench="oltp_read_write", invariant=SAME_IDS),
]  # fmt: skip


LARGE = Setup("scale 500", "-s 500", cache="4GB")
ON_DISK = Setup(
    "scale 500, 1 GB of memory", "-s 500", cache="256MB", memory_cap_mb=1024,
    postgres_only=(("wal_buffers", "16MB"),),
)  # fmt: skip
SCALED = [
    Workload("large/select", LARGE, pgbench=READ),
    banking(Workload("large/tpcb", LARGE, clients=64)),
    Workload("disk/select", ON_DISK, pgbench=READ),
    banking(Workload("disk/tpcb", ON_DISK, clients=64)),
]


def sweep(name: str, setup: Setup, clients: list[int]) -> list[Workload]:
    base = next(work for work in WORKLOADS if work.name == name)
    return [replace(base, setup=setup, clients=count) for count in clients]


DOUBLING = [1, 2, 4, 8, 16, 32, 64]
SWEEPS = {
    "TPC-B": sweep("tpcb", CACHED, [*DOUBLING, 128]),
    "Select, data far above the cache": sweep("select", EVICTING, DOUBLING),
    "Select, data slightly above the cache": sweep("select", NEARLY_CACHED, DOUBLING),
    "Log messages of 1 MB": sweep("wal-1mb", LOG_ONLY, [25, 50, 100, 200, 400, 800]),
}
