import pg from "pg";

const client = new pg.Client(process.env.DATABASE_URL);
await client.connect();
await client.query("CREATE TABLE people (id serial PRIMARY KEY, name text)");
await client.query("INSERT INTO people (name) VALUES ($1)", ["Ada"]);
const { rows } = await client.query<{ id: number; name: string }>("SELECT id, name FROM people");
for (const { id, name } of rows) console.log(`${id} ${name}`);
await client.end();
