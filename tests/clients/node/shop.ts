// A shop on node-postgres.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, before, test } from "node:test";
import pg from "pg";
import Cursor from "pg-cursor";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4 });

before(() =>
  pool.query(`
    CREATE TABLE stock (item text PRIMARY KEY, remaining int CHECK (remaining >= 0));
    CREATE TABLE orders (id serial, item text REFERENCES stock, details jsonb);
    INSERT INTO stock VALUES ('tea', 10)`),
);
after(() => pool.end());

async function withClient<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    return await work(client);
  } finally {
    await client.query("ROLLBACK");
    await client.query("DISCARD ALL");
    client.release();
  }
}

function order(item: string): Promise<void> {
  return withClient(async (client) => {
    await client.query("BEGIN");
    await client.query("INSERT INTO orders VALUES (DEFAULT, $1, $2)", [item, { gift: true }]);
    await client.query("UPDATE stock SET remaining = remaining - 1 WHERE item = $1", [item]);
    await client.query("COMMIT");
  });
}

test("nothing is sold twice", async () => {
  const outcomes = await Promise.allSettled(Array.from({ length: 15 }, () => order("tea")));
  const refusals = outcomes.filter((it) => it.status === "rejected");
  const causes = refusals.map((it) => it.reason.constraint);
  assert.deepEqual(causes, Array(5).fill("stock_remaining_check"));
  const { rows } = await pool.query("SELECT count(*), details FROM orders GROUP BY details");
  assert.deepEqual(rows, [{ count: "10", details: { gift: true } }]);
});

test("an error names its cause", () =>
  assert.rejects(order("milk"), { code: "23503", constraint: "orders_item_fkey" }));

test("values come back as they went", async () => {
  const values = [new Date(1700000000123), Buffer.from([0, 255]), ["é", 'a"b', null], 0.1, "1.50"];
  const text = "SELECT $1::timestamptz, $2::bytea, $3::text[], $4::float8, $5::numeric";
  const { rows } = await pool.query({ name: "echo", text, values, rowMode: "array" });
  assert.deepEqual(rows, [values]);
});

test("a cursor reads in pieces", () =>
  withClient(async (client) => {
    const cursor = client.query(new Cursor("SELECT generate_series(1, $1::int) AS n", [3]));
    assert.deepEqual(await cursor.read(2), [{ n: 1 }, { n: 2 }]);
    assert.deepEqual(await cursor.read(2), [{ n: 3 }]);
    await cursor.close();
  }));

test("an idle listener hears others", () =>
  withClient(async (client) => {
    await client.query("LISTEN orders");
    const heard = once(client, "notification");
    await pool.query("SELECT pg_notify('orders', $1)", ["tea"]);
    assert.equal((await heard)[0].payload, "tea");
  }));
