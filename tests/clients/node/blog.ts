// A blog on postgres.js.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { after, before, test } from "node:test";
import postgres from "postgres";

const sql = postgres(process.env.DATABASE_URL!, { max: 2 });

before(() => sql`CREATE TABLE posts (id serial PRIMARY KEY, title text UNIQUE, tags text[])`);
after(() => sql.end());

test("a savepoint undoes only its own posts", async () => {
  const posts = [
    { title: "first", tags: ["news", "é"] },
    { title: "second", tags: [] },
  ];
  await sql.begin(async (sql) => {
    await sql`INSERT INTO posts ${sql(posts)}`;
    const again = sql.savepoint((sql) => sql`INSERT INTO posts (title) VALUES ('new'), ('first')`);
    await assert.rejects(again, { code: "23505", constraint_name: "posts_title_key" });
  });
  assert.deepEqual([...(await sql`SELECT title, tags FROM posts ORDER BY id`)], posts);
});

test("pipelined queries get their own answers", async () => {
  const queries = Array.from({ length: 50 }, (_, n) => sql`SELECT 60 / ${n % 5}::int AS share`);
  const answers = queries.map((query) => query.then(([row]) => row.share, (error) => error.code));
  assert.deepEqual(await Promise.all(answers), Array(10).fill(["22012", 60, 30, 20, 15]).flat());
});

test("a prepared statement survives a migration", async () => {
  const connection = await sql.reserve();
  const width = async () => (await connection`SELECT * FROM posts WHERE id = ${1}`).columns.length;
  assert.equal(await width(), 3);
  await sql`ALTER TABLE posts ADD likes int`;
  assert.equal(await width(), 4);
  connection.release();
});

test("COPY and cursors stream", async () => {
  const loader = await sql`COPY posts (title) FROM STDIN`.writable();
  await pipeline(Readable.from(["a\nb", "\nc\n"]), loader);
  const copy = sql`COPY (SELECT title FROM posts WHERE tags IS NULL ORDER BY 1) TO STDOUT`;
  assert.equal(await text(await copy.readable()), "a\nb\nc\n");
  const sizes = [];
  for await (const rows of sql`SELECT id FROM posts`.cursor(2)) sizes.push(rows.length);
  assert.deepEqual(sizes, [2, 2, 1]);
});

test("a listener hears others", async () => {
  const heard = new Promise((hear) => sql.listen("posts", hear, () => sql.notify("posts", "new")));
  assert.equal(await heard, "new");
});
