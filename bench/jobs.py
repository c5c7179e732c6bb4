"""Bulk jobs on the shop, each run by one client."""

from __future__ import annotations

from collections.abc import Iterator

from shop import SIZES, shop
from workloads import Job

TABLES = 10_000
FRESH = "DROP TABLE IF EXISTS copied; CREATE TABLE copied (LIKE orders);"
COPIED = "SELECT count(*), sum(total), max(note) FROM copied"
EXPORT = "\\copy orders TO 'orders.{0}' (FORMAT {0})"
IMPORT = "\\copy copied FROM 'orders.{0}' (FORMAT {0})"


def index(definition: str) -> str:
    return f"CREATE INDEX built ON {definition};\nDROP INDEX built;"


def jobs(size: str) -> Iterator[Job]:
    rows = SIZES[size]
    # On small tables, enough of the work that starting the client does not count.
    repeats = max(500_000 // rows, 1)

    def job(name: str, script: str, before: str = "", check: str = "") -> Job:
        return Job(f"job/{size}/{name}", shop(size), f"{script}\n" * repeats, "", before, check)

    def program(name: str, command: str, before: str, check: str) -> Job:
        return Job(f"job/{size}/{name}", shop(size), "", command, before, check)

    yield job("copy-out", EXPORT.format("text"))
    yield job("copy-in", IMPORT.format("text"), FRESH, COPIED)
    yield job("copy-out-binary", EXPORT.format("binary"))
    yield job("copy-in-binary", IMPORT.format("binary"), FRESH, COPIED)
    yield job("copy-out-csv", EXPORT.format("csv"))
    keyed = f"{FRESH} ALTER TABLE copied ADD PRIMARY KEY (id);"
    yield job("copy-in-csv-keyed", f"TRUNCATE copied;\n{IMPORT.format('csv')}", keyed, COPIED)
    yield job("bulk-update", "UPDATE copied SET total = total + 1 WHERE quantity = 1;", "", COPIED)
    yield job("insert-select", "INSERT INTO copied SELECT * FROM orders;", FRESH, COPIED)
    yield job("index-int", index("orders (customer_id)"), "DROP TABLE copied")
    yield job("index-text", index("orders (note)"))
    yield job("index-uuid", index("events (id, kind)"))
    yield program("dump", "pg_dump -Fc -Z0 -t orders -t customers -f dump", "", "")
    yield program(
        "restore",
        "pg_restore -d restored dump",
        "CREATE DATABASE restored",
        "\\c restored\nSELECT count(*), sum(total) FROM orders;\n"
        "\\c postgres\nDROP DATABASE restored WITH (FORCE)",
    )
    yield program(
        "pgbench-init",
        f"pgbench -i -q -s {max(rows // 100_000, 1)}",
        "",
        "SELECT count(*), sum(bid) FROM pgbench_accounts; DROP TABLE pgbench_accounts",
    )


def many_tables() -> Job:
    """Creates that many tables, then alters, uses and drops a tenth of them."""
    create = "CREATE TABLE tenant_{0} (id serial PRIMARY KEY, name text NOT NULL);\n"
    change = (
        "ALTER TABLE tenant_{0} ADD age int; CREATE INDEX ON tenant_{0} (age);\n"
        "INSERT INTO tenant_{0} (name) VALUES ('a'); DROP TABLE tenant_{0};\n"
    )
    script = "".join(map(create.format, range(TABLES)))
    script += "".join(map(change.format, range(0, TABLES, 10)))
    check = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'tenant%'"
    return Job("job/10k/many-tables", shop("10k"), script, "", "", check)
