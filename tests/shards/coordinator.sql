-- Runs on a PostgreSQL coordinator. The output must not depend on whether its shards are PostgreSQL or Unlatch.
-- psql's variables port0, port1, database0, database1 and password say where they are.
\set VERBOSITY sqlstate
CREATE EXTENSION postgres_fdw;
CREATE SERVER s0 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port :'port0', dbname :'database0', batch_size '100', fetch_size '7');
CREATE SERVER s1 FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host '127.0.0.1', port :'port1', dbname :'database1', application_name 'from %u', options '-c work_mem=5MB');
CREATE USER MAPPING FOR postgres SERVER s0 OPTIONS (user 'postgres', password :'password');
CREATE USER MAPPING FOR postgres SERVER s1 OPTIONS (user 'postgres', password :'password');
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE customer (id int, name text, region int, credit numeric(12, 2)) PARTITION BY HASH (id);
CREATE TABLE sale (customer int, line int, amount numeric(10, 2), sold timestamptz, tags text[]) PARTITION BY HASH (customer);
SELECT format('CREATE FOREIGN TABLE %1$s%2$s PARTITION OF %1$s FOR VALUES WITH (MODULUS 2, REMAINDER %2$s) SERVER s%2$s OPTIONS (table_name %1$L)', name, n)
FROM unnest('{customer,sale}'::text[]) name, generate_series(0, 1) n \gexec
IMPORT FOREIGN SCHEMA public LIMIT TO (wide, rich, stamped, parent, child, slow, seen) FROM SERVER s1 INTO public;
CREATE TABLE region (id int PRIMARY KEY, name text);
INSERT INTO region SELECT n, 'region ' || n FROM generate_series(0, 4) n;
SET enable_partitionwise_join = on;
SET enable_partitionwise_aggregate = on;
SET timezone = 'Asia/Kolkata';

-- The session, and isolation.
TABLE seen;
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT isolation FROM seen;
COMMIT;

-- Inserts: batched, row by row, COPY, and conflicts.
INSERT INTO customer SELECT n, 'name ' || n, nullif(n % 6, 5), n * 3.25 FROM generate_series(1, 250) n;
INSERT INTO sale SELECT c, l, c * l * 0.37, '2020-01-01 00:00:00.25+00'::timestamptz + c * l * interval '5 hours', ARRAY['t' || l, NULL, 'a "b"']
FROM generate_series(1, 200, 3) c, generate_series(1, c % 5) l;
COPY customer FROM STDIN;
301	it's a \\ and a \t	1	0
302	ünï	\N	\N
303	c	2	1.5
304	d	2	1.5
\.
INSERT INTO customer VALUES (1, 'again'), (2, 'again'), (3, 'again'), (305, 'new') ON CONFLICT DO NOTHING RETURNING *;
INSERT INTO customer SELECT n, 'again' FROM generate_series(240, 260) n ON CONFLICT DO NOTHING;
INSERT INTO customer VALUES (400, 'fresh'), (1, 'twice');
INSERT INTO customer VALUES (401, NULL);
INSERT INTO customer VALUES (401, 'debtor', 1, -1);
SELECT tableoid::regclass, count(*), sum(id) FROM customer GROUP BY 1 ORDER BY 1;
INSERT INTO stamped VALUES (1, 'one'), (2, 'skip'), (3, 'three') RETURNING *;

-- What is pushed down, under each way of planning and running it.
\ir queries.sql
ALTER SERVER s0 OPTIONS (ADD use_remote_estimate 'on', ADD async_capable 'on', ADD parallel_commit 'on', ADD parallel_abort 'on');
ALTER SERVER s1 OPTIONS (ADD use_remote_estimate 'on', ADD async_capable 'on', ADD parallel_commit 'on', ADD parallel_abort 'on');
\ir queries.sql
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_material = off;
SET enable_memoize = off;
\ir queries.sql
RESET enable_hashjoin;
RESET enable_mergejoin;
RESET enable_material;
RESET enable_memoize;

-- The shards' estimates lead the coordinator to look a few rows up, rather than fetch them all.
ANALYZE region;
INSERT INTO customer SELECT n, 'bulk' FROM generate_series(1000, 9000) n WHERE satisfies_hash_partition('customer'::regclass, 2, 0, n);
ANALYZE customer0;
EXPLAIN (VERBOSE, COSTS OFF) SELECT c.name FROM (SELECT id FROM region LIMIT 1) r JOIN customer0 c USING (id);
DELETE FROM customer WHERE name = 'bulk';

-- Changes made wholly on a shard.
WITH changed AS (UPDATE customer SET credit = credit + 1, name = name || '!' WHERE id < 5 RETURNING id, name, credit) SELECT * FROM changed ORDER BY 1;
UPDATE customer1 c SET credit = s.amount FROM sale1 s WHERE s.customer = c.id AND s.line = 4 AND c.id < 50;
WITH gone AS (DELETE FROM sale0 s USING customer0 c WHERE s.customer = c.id AND c.region = 4 AND c.id < 60 RETURNING s, c.name, c) SELECT * FROM gone ORDER BY 1;
UPDATE customer SET credit = -1 WHERE id = 7;
UPDATE stamped SET note = CASE id WHEN 1 THEN 'skip' ELSE 'changed' END RETURNING *;

-- Changes by ctid, since the condition or the value is the coordinator's.
WITH changed AS (UPDATE customer c SET name = r.name FROM region r WHERE r.id = c.region AND c.id % 40 = 0 RETURNING c.*, old.name AS was) SELECT * FROM changed ORDER BY 1;
UPDATE customer SET credit = credit + floor(random()) + 2 WHERE id BETWEEN 100 AND 140;
DELETE FROM sale WHERE random() < 2 AND line = 3;
UPDATE customer0 c SET region = s.line + floor(random()) FROM sale0 s WHERE s.customer = c.id AND s.line = 2;
DELETE FROM customer1 c USING sale1 s WHERE s.customer = c.id AND s.line = 4 AND random() < 2 AND c.id > 150;
UPDATE stamped SET note = note || floor(random()) RETURNING *;
SELECT count(*), sum(credit), sum(region), md5(string_agg(name, '' ORDER BY id)) FROM customer;
SELECT count(*), sum(amount) FROM sale;

-- A tid's offset has 16 bits, and is never 0.
ALTER FOREIGN TABLE wide OPTIONS (ADD batch_size '1000', ADD fetch_size '5000');
INSERT INTO wide SELECT generate_series(1, 66000);
SELECT count(DISTINCT ctid), count(*) FILTER (WHERE ctid::text LIKE '%,0)') FROM wide WHERE random() < 2;
UPDATE wide SET note = id + floor(random()) WHERE id BETWEEN 65530 AND 65540;
SELECT * FROM wide WHERE note IS NOT NULL ORDER BY id;

-- ANALYZE, with each way to sample. The estimates are within a fifth.
CREATE FOREIGN TABLE sampled (id int) SERVER s1 OPTIONS (table_name 'wide', analyze_sampling 'off', fetch_size '5000');
CREATE VIEW sizes AS SELECT abs(reltuples / 66000 - 1) < 0.2 AS is_near, relpages > 0 AS has_pages,
    (SELECT n_distinct FROM pg_stats WHERE tablename = relname) FROM pg_class WHERE relname = 'sampled';
SET default_statistics_target = 10;
SELECT format('ALTER FOREIGN TABLE sampled OPTIONS (SET analyze_sampling %L)', mode), 'ANALYZE sampled', 'TABLE sizes'
FROM unnest('{off,auto,bernoulli,system,random}'::text[]) mode \gexec
ANALYZE customer, sale, rich;
SELECT relname, reltuples FROM pg_class WHERE relname IN ('sale', 'rich') ORDER BY 1;

-- Savepoints, errors within them, and cursors that outlive them.
BEGIN;
DECLARE walk CURSOR FOR SELECT id, credit FROM customer0 ORDER BY id;
FETCH 2 FROM walk;
UPDATE customer SET credit = 0;
SAVEPOINT a;
DELETE FROM customer WHERE id < 100;
FETCH 9 FROM walk;
SAVEPOINT b;
INSERT INTO customer VALUES (200, 'twice');
ROLLBACK TO b;
SELECT count(*), sum(credit) FROM customer;
ROLLBACK TO a;
SELECT count(*), sum(credit) FROM customer;
FETCH 9 FROM walk;
ROLLBACK;
DO $$ BEGIN
    FOR n IN 245..265 LOOP
        BEGIN
            INSERT INTO customer VALUES (n, 'looped');
        EXCEPTION WHEN unique_violation THEN
            UPDATE customer SET region = 0 + floor(random()) WHERE id = n;
        END;
    END LOOP;
END $$;
SELECT name = 'looped', count(*), count(region) FROM customer WHERE id BETWEEN 245 AND 265 GROUP BY 1 ORDER BY 1;

-- A shard's error at its commit.
INSERT INTO child VALUES (1);
BEGIN;
INSERT INTO child VALUES (1);
INSERT INTO parent VALUES (1);
COMMIT;

-- A second connection to a shard waits for the first's row, and is cancelled.
CREATE SERVER again FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port :'port1', dbname :'database1');
CREATE USER MAPPING FOR postgres SERVER again OPTIONS (user 'postgres', password :'password');
CREATE FOREIGN TABLE stamped_again (id int, note text) SERVER again OPTIONS (table_name 'stamped');
BEGIN;
SELECT id FROM stamped WHERE id = 1 FOR UPDATE;
SAVEPOINT a;
SELECT count(*) FROM stamped_again;
SET LOCAL statement_timeout = '100ms';
UPDATE stamped_again SET note = 'waits' WHERE id = 1;
ROLLBACK TO a;
UPDATE stamped_again SET note = 'passes' WHERE id = 3;
COMMIT;
BEGIN;
SELECT count(*) FROM stamped;
SET LOCAL statement_timeout = '100ms';
TABLE slow;
ROLLBACK;
SELECT * FROM stamped ORDER BY id;

-- IMPORT FOREIGN SCHEMA, and values of many types both ways.
CREATE SCHEMA everything;
CREATE SCHEMA bare;
CREATE SCHEMA chosen;
IMPORT FOREIGN SCHEMA "Odd one" FROM SERVER s0 INTO everything;
IMPORT FOREIGN SCHEMA "Odd one" EXCEPT (days, three, absent) FROM SERVER s0 INTO bare
    OPTIONS (import_collate 'off', import_not_null 'off', import_generated 'off');
IMPORT FOREIGN SCHEMA "Odd one" LIMIT TO (plain, events_late) FROM SERVER s0 INTO chosen OPTIONS (import_default 'on');
IMPORT FOREIGN SCHEMA absent FROM SERVER s0 INTO chosen;
SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull, attcollation::regcollation, attgenerated, pg_get_expr(adbin, adrelid)
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0 AND relnamespace::regnamespace::text IN ('everything', 'bare', 'chosen') ORDER BY 1, attnum;
INSERT INTO everything.kinds VALUES (1, 'a\b', 'x', 0.1::float8 + 0.2, 1e-10, '0044-03-15 BC', '-1 day +02:03:04.567', 'infinity', '\x00ff',
    '{"a": [1, 2.50]}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '10.0.0.1/8', '1010', '[0:1][1:1]={{1},{NULL}}', '[1,5]', 'glad', NULL) RETURNING *;
SELECT id FROM everything.kinds WHERE "Name" = 'a\b' AND code = 'x' AND ratio = 0.1::float8 + 0.2 AND small < 'NaN' AND day < '0001-01-01'
    AND span < '0' AND at = 'infinity' AND data = '\x00ff' AND doc @> '{"a": [2.5]}' AND doc['a'][0] = '1' AND net << '10.0.0.0/7' AND bits = B'1010'
    AND key <> '00000000-0000-0000-0000-000000000000' AND grid[0][1] = 1 AND grid[0:0] IS NOT NULL AND during @> 5 AND feeling = 'glad' AND twice = 2;
UPDATE everything.kinds SET id = 4, twice = DEFAULT RETURNING id, twice;
INSERT INTO everything.nothing DEFAULT VALUES;
SELECT count(*) FROM everything.nothing;
INSERT INTO everything.events VALUES ('2010-01-01', 'a'), ('2030-01-01', 'b');
ANALYZE everything.events, everything.three, everything.days, everything.nothing;
SELECT relname, reltuples FROM pg_class WHERE relnamespace = 'everything'::regnamespace ORDER BY 1;

-- TRUNCATE.
BEGIN;
TRUNCATE customer, sale RESTART IDENTITY;
SELECT count(*) FROM customer;
ROLLBACK;
TRUNCATE parent;
TRUNCATE parent CONTINUE IDENTITY CASCADE;
TRUNCATE ONLY sale0;
SELECT (SELECT count(*) FROM customer), (SELECT count(*) FROM sale), (SELECT count(*) FROM child);
SELECT server_name, valid, closed FROM postgres_fdw_get_connections(true) ORDER BY 1;
SELECT postgres_fdw_disconnect_all();
