-- The same tables on the coordinator, with a partition on each shard.
-- psql's variable `ports` is an array of the shards' ports.
\getenv password PGPASSWORD
CREATE EXTENSION postgres_fdw;

CREATE TABLE pgbench_accounts (aid int, bid int, abalance int, filler char(84)) PARTITION BY HASH (aid);
CREATE TABLE pgbench_tellers (tid int, bid int, tbalance int, filler char(84)) PARTITION BY HASH (tid);
CREATE TABLE pgbench_branches (bid int, bbalance int, filler char(88)) PARTITION BY HASH (bid);
CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp, filler char(22)) PARTITION BY HASH (aid);

CREATE TABLE shards AS
SELECT number - 1 AS remainder, 'shard' || number AS server, port
FROM unnest(:'ports'::int[]) WITH ORDINALITY AS listed (port, number);

SELECT format($$CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port %L,
                dbname 'postgres', batch_size '1000', fetch_size '1000', async_capable 'on', parallel_commit 'on')$$,
              server, port),
       format($$CREATE USER MAPPING FOR postgres SERVER %I OPTIONS (user 'postgres', password %L)$$,
              server, :'password')
FROM shards \gexec

SELECT format($$CREATE FOREIGN TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS %s, REMAINDER %s)
                SERVER %I OPTIONS (table_name %L)$$,
              name || '_' || server, name, count(*) OVER (PARTITION BY name), remainder, server, name)
FROM shards, unnest('{pgbench_accounts,pgbench_tellers,pgbench_branches,pgbench_history}'::text[]) AS name \gexec

-- Without these, the coordinator fetches the rows, and joins and sums them itself.
ALTER DATABASE postgres SET enable_partitionwise_join = on;
ALTER DATABASE postgres SET enable_partitionwise_aggregate = on;
