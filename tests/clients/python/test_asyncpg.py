"""A job queue on asyncpg, which speaks only binary and learns types from the catalog."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from datetime import date

import asyncpg
import pytest

SCHEMA = """
    CREATE SCHEMA queue;
    CREATE TYPE state AS ENUM ('waiting', 'done');
    CREATE DOMAIN priority AS int2 CHECK (VALUE > 0);
    CREATE TYPE rule AS (priority priority, states state[], valid daterange);
    CREATE TABLE jobs (id int PRIMARY KEY, state state DEFAULT 'waiting', runs int DEFAULT 0)"""


def with_pool(test: Callable[[asyncpg.Pool], Awaitable[None]]) -> Callable[[], None]:
    async def run() -> None:
        url, settings = os.environ["DATABASE_URL"], {"search_path": "queue"}
        async with asyncpg.create_pool(url, min_size=1, server_settings=settings) as pool:
            await pool.execute(SCHEMA)
            try:
                jobs = [(number,) for number in range(100)]
                await pool.copy_records_to_table("jobs", records=jobs, columns=["id"])
                await test(pool)
            finally:
                await pool.execute("DROP SCHEMA queue CASCADE")

    return lambda: asyncio.run(run())


@with_pool
async def test_each_job_runs_once(pool: asyncpg.Pool) -> None:
    take = "SELECT id FROM jobs WHERE state = 'waiting' LIMIT 1 FOR UPDATE SKIP LOCKED"
    finish = "UPDATE jobs SET state = $2, runs = runs + 1 WHERE id = $1"

    async def work() -> None:
        while True:
            async with pool.acquire() as connection, connection.transaction():
                if (job := await connection.fetchval(take)) is None:
                    return
                await connection.execute(finish, job, "done")

    await asyncio.gather(*(work() for _ in range(4)))
    totals = await pool.fetch("SELECT state, runs, count(*) FROM jobs GROUP BY 1, 2")
    assert [tuple(row) for row in totals] == [("done", 1, 100)]


@with_pool
async def test_nested_types_come_back_unchanged(pool: asyncpg.Pool) -> None:
    rule = (3, ["done", None], asyncpg.Range(date(2024, 1, 1), date(2025, 1, 1)))
    rules = await pool.fetchval("SELECT $1::rule[]", [rule])
    assert [tuple(row) for row in rules] == [rule]
    with pytest.raises(asyncpg.CheckViolationError):
        await pool.fetchval("SELECT $1::rule", (0, [], None))


@with_pool
async def test_two_cursors_take_turns(pool: asyncpg.Pool) -> None:
    async with pool.acquire() as connection, connection.transaction():
        statement = await connection.prepare("SELECT id FROM jobs WHERE id >= $1 ORDER BY id")
        assert [parameter.name for parameter in statement.get_parameters()] == ["int4"]
        low, high = await statement.cursor(0), await statement.cursor(50)
        await low.forward(10)
        turns = [row["id"] for cursor in [low, high, low] for row in await cursor.fetch(2)]
        assert turns == [10, 11, 50, 51, 12, 13]


@with_pool
async def test_a_batch_is_atomic(pool: asyncpg.Pool) -> None:
    with pytest.raises(asyncpg.UniqueViolationError):
        await pool.executemany("INSERT INTO jobs VALUES ($1)", [(100,), (101,), (0,)])
    assert await pool.fetchval("SELECT count(*) FROM jobs") == 100


@with_pool
async def test_a_cached_statement_outlives_a_new_column(pool: asyncpg.Pool) -> None:
    first = "SELECT * FROM jobs WHERE id = 0"
    assert [tuple(row) for row in await pool.fetch(first)] == [(0, "waiting", 0)]
    await pool.execute("ALTER TABLE jobs ADD note text DEFAULT 'new'")
    assert [tuple(row) for row in await pool.fetch(first)] == [(0, "waiting", 0, "new")]


@with_pool
async def test_a_timeout_cancels_the_query(pool: asyncpg.Pool) -> None:
    async with pool.acquire() as connection:
        with pytest.raises(TimeoutError):
            await connection.execute("DELETE FROM jobs; SELECT pg_sleep(100)", timeout=0.2)
        assert await connection.fetchval("SELECT count(*) FROM jobs") == 100
