"""A ledger on psycopg 3."""

import os
import threading
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import ip_interface
from typing import Any
from uuid import UUID

import psycopg
import pytest
from psycopg import errors
from psycopg.types import TypeInfo
from psycopg.types.composite import CompositeInfo, register_composite
from psycopg.types.enum import EnumInfo, register_enum
from psycopg.types.hstore import register_hstore
from psycopg.types.json import Jsonb
from psycopg.types.range import Range

type Connection = psycopg.Connection[tuple[Any, ...]]


def connect() -> Connection:
    return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)


@pytest.fixture
def db() -> Iterator[Connection]:
    with connect() as connection:
        connection.execute("""
            CREATE SCHEMA ledger;
            SET search_path = ledger;
            CREATE TABLE accounts (
                id int PRIMARY KEY,
                owner text NOT NULL,
                balance numeric(12, 2) CONSTRAINT covered CHECK (balance >= 0));
            INSERT INTO accounts VALUES (1, 'Ada', 100), (2, 'Grace', 50)""")
        yield connection
        connection.execute("DROP SCHEMA ledger CASCADE")


def balances(db: Connection) -> list[Decimal]:
    return [balance for (balance,) in db.execute("SELECT balance FROM ledger.accounts ORDER BY id")]


@pytest.mark.parametrize("binary", [False, True])
def test_values_come_back_unchanged(db: Connection, binary: bool) -> None:
    echo = "SELECT %b" if binary else "SELECT %t"
    for value in [
        True,
        -(2**63),
        10**40,
        0.1,
        Decimal("-1234.5600"),
        "naïve ☃",
        b"\x00\xff",
        date(1815, 12, 10),
        time(23, 59, 59, 999999),
        datetime(2024, 2, 29, 12, 0, 0, 1, UTC),
        timedelta(days=-3, microseconds=7),
        UUID(int=42),
        ip_interface("10.1.2.3/8"),
        [[1, None], [3, 4]],
        Range(date(2024, 1, 1), None),
    ]:
        assert db.execute(echo, [value], binary=binary).fetchone() == (value,)
    document = {"tags": ["a", None], "depth": 1.5}
    assert db.execute(echo, [Jsonb(document)], binary=binary).fetchone() == (document,)


def test_types_are_learnt_from_the_catalog(db: Connection) -> None:
    db.execute("CREATE TYPE side AS ENUM ('debit', 'credit'); CREATE EXTENSION hstore")
    side = Enum("side", ["debit", "credit"])
    labels, fields = EnumInfo.fetch(db, "side"), CompositeInfo.fetch(db, "accounts")
    hstore = TypeInfo.fetch(db, "hstore")
    assert labels and fields and hstore
    register_enum(labels, db, side)
    register_composite(fields, db)
    register_hstore(hstore, db)
    query = "SELECT %s, a, %s FROM accounts a WHERE id = 1"
    row = db.execute(query, [[side.credit], {"k": None}], binary=True).fetchone()
    assert row == ([side.credit], (1, "Ada", 100), {"k": None})


def test_a_savepoint_undoes_only_its_part(db: Connection) -> None:
    with db.transaction():
        db.execute("UPDATE accounts SET balance = balance + 1")
        with pytest.raises(errors.CheckViolation), db.transaction():
            db.execute("UPDATE accounts SET balance = balance - 60")
    assert balances(db) == [101, 51]


def test_an_error_undoes_a_pipeline_up_to_its_last_sync(db: Connection) -> None:
    withdraw = "UPDATE accounts SET balance = balance - %s WHERE id = %s"
    with pytest.raises(errors.CheckViolation), db.pipeline() as pipeline:
        db.cursor().executemany(withdraw, [(1, 1)] * 30)
        pipeline.sync()
        db.execute(withdraw, (5, 1))
        db.execute(withdraw, (500, 2))
    assert balances(db) == [70, 50]


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_copy_out_and_in(db: Connection, form: str) -> None:
    cursor = db.cursor()
    with cursor.copy("COPY accounts FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "text", "numeric"])
        for number in range(3, 1000):
            copy.write_row((number, 'tab\t "quote", \\N\n', Decimal(number) / 4))
    rows = db.execute("TABLE accounts ORDER BY id").fetchall()
    with cursor.copy(f"COPY accounts TO STDOUT (FORMAT {form})") as copy:
        data = b"".join(copy)
    db.execute("TRUNCATE accounts")
    with cursor.copy(f"COPY accounts FROM STDIN (FORMAT {form})") as copy:
        copy.write(data)
    assert cursor.rowcount == 999
    assert db.execute("TABLE accounts ORDER BY id").fetchall() == rows


def test_a_cursor_scrolls_after_its_transaction(db: Connection) -> None:
    with db.cursor("numbers", scrollable=True, withhold=True) as cursor:
        cursor.execute("SELECT generate_series(1, %s::int)", [1000])
        cursor.scroll(500)
        assert cursor.fetchmany(2) == [(501,), (502,)]
        cursor.scroll(-3)
        assert cursor.fetchone() == (500,)
        cursor.scroll(998, mode="absolute")
        assert cursor.fetchall() == [(999,), (1000,)]


def test_another_connection_sees_a_query_and_cancels_it(db: Connection) -> None:
    def cancel() -> None:
        asleep = "SELECT FROM pg_stat_activity WHERE state = 'active' AND query = %s"
        with connect() as watcher:
            while not watcher.execute(asleep, ["SELECT pg_sleep(100)"]).rowcount:
                watcher.execute("SELECT pg_sleep(0.005)")
        db.cancel_safe()

    threading.Thread(target=cancel, daemon=True).start()
    with pytest.raises(errors.QueryCanceled):
        db.execute("SELECT pg_sleep(100)")
    assert balances(db) == [100, 50]


def test_errors_say_what_and_where(db: Connection) -> None:
    def diagnose(query: str) -> errors.Diagnostic:
        with pytest.raises(psycopg.Error) as caught:
            db.execute(query)
        return caught.value.diag

    twice = diagnose("INSERT INTO accounts VALUES (1, 'Eve', 0)")
    assert (twice.severity_nonlocalized, twice.sqlstate) == ("ERROR", "23505")
    assert (twice.schema_name, twice.table_name) == ("ledger", "accounts")
    assert twice.constraint_name == "accounts_pkey"
    assert twice.message_detail == "Key (id)=(1) already exists."
    assert diagnose("INSERT INTO accounts VALUES (3)").column_name == "owner"
    assert diagnose("SELECT ownr FROM accounts").statement_position == "8"
    raised = diagnose("DO $$BEGIN RAISE 'no' USING HINT = 'ask', DATATYPE = 'money'; END$$")
    assert (raised.message_hint, raised.datatype_name) == ("ask", "money")
    assert raised.context == "PL/pgSQL function inline_code_block line 1 at RAISE"


def test_a_notification_arrives_at_commit(db: Connection) -> None:
    with connect() as listener:
        listener.execute("LISTEN payments")
        with db.transaction(force_rollback=True):
            db.execute("NOTIFY payments, 'undone'")
        db.execute("SELECT pg_notify('payments', %s)", ["done"])
        assert [note.payload for note in listener.notifies(stop_after=1)] == ["done"]
