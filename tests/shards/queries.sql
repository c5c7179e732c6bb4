-- Filters.
SELECT * FROM customer WHERE id IN (7, 301, 302) OR name LIKE 'name 24_' AND region IS DISTINCT FROM 1 ORDER BY id;
SELECT id FROM customer WHERE -id > -9 AND NOT (credit::int % 2 = 0) AND id <> ALL (ARRAY[region, 3]) AND length(name) < 7 ORDER BY 1;
SELECT id FROM customer WHERE name = E'it''s a \\ and a \t' OR CASE region WHEN 1 THEN id > 240 WHEN 2 THEN credit < 9.5 END ORDER BY 1;
SELECT * FROM sale WHERE sold > '2020-05-01' AND 't4' = ANY (tags) AND tags[3] ~ '^a' AND abs(amount) > 1e2 ORDER BY 1, 2;
SELECT id FROM customer WHERE round(credit, -1) = 20 AND id::float8 / 3 > 1.5 AND id::bigint << 33 > 0 AND num_nonnulls(id, region) = 2 ORDER BY 1;
SELECT count(*) FROM customer0 c WHERE c IS NOT NULL;
SELECT 'one' FROM customer1 LIMIT 1;
-- Sorts and limits.
SELECT id, region FROM customer ORDER BY region DESC NULLS LAST, id LIMIT 4 OFFSET 37;
SELECT id FROM customer0 ORDER BY credit + id USING >, id LIMIT 3 OFFSET 2;
SELECT id FROM customer1 WHERE id < 20 ORDER BY id LIMIT NULL OFFSET NULL FOR SHARE;
-- Aggregates.
SELECT region, count(*), sum(credit), avg(id), min(id), stddev(credit) FROM customer GROUP BY 1 ORDER BY 1;
SELECT customer, sum(amount), array_agg(line ORDER BY amount DESC) FROM sale GROUP BY 1 HAVING count(*) > 3 ORDER BY 2 DESC LIMIT 3;
SELECT region / 2, count(DISTINCT id % 7) FILTER (WHERE credit > 100), bool_and(id > 3), percentile_cont(0.25) WITHIN GROUP (ORDER BY id),
    rank(50) WITHIN GROUP (ORDER BY id), 5 FROM customer0 GROUP BY 1, 6 ORDER BY 1;
-- Joins.
SELECT c.id, s.line, s.amount FROM customer c JOIN sale s ON s.customer = c.id WHERE c.region = 1 AND c.id > 170 ORDER BY 1, 2;
SELECT c, s FROM customer c LEFT JOIN sale s ON s.customer = c.id AND s.line = 2 WHERE c.id < 8 ORDER BY c.id;
SELECT c.id, s.customer FROM (SELECT * FROM customer0 WHERE id < 20) c FULL JOIN (SELECT * FROM sale0 WHERE line = 4) s ON s.customer = c.id ORDER BY 1, 2;
SELECT 1 FROM (SELECT 1 FROM customer0 WHERE id < 2) c FULL JOIN (SELECT 1 FROM sale0 WHERE line = 9) s ON true;
SELECT id FROM customer1 c WHERE EXISTS (SELECT FROM sale1 WHERE customer = c.id AND line = 4) ORDER BY 1;
SELECT count(*) FROM customer c WHERE NOT EXISTS (SELECT FROM sale WHERE customer = c.id);
SELECT a.id, count(s.line), max(b.credit) FROM customer0 a JOIN customer0 b ON b.id = a.id + 1 LEFT JOIN sale0 s ON s.customer = b.id GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4;
SELECT c.id, s.line FROM customer1 c JOIN sale1 s ON s.customer = c.id WHERE c.id < 30 ORDER BY 1, 2 FOR UPDATE OF c FOR SHARE OF s;
SELECT c.id, s.line FROM customer0 c LEFT JOIN sale0 s ON s.customer = c.id WHERE c.id < 15 ORDER BY 1, 2 LIMIT 5 FOR UPDATE OF c;
SELECT a.id, b.id FROM (SELECT id FROM customer0 WHERE id < 3) a JOIN ((SELECT id FROM customer0 WHERE id < 13) b FULL JOIN (SELECT customer FROM sale0 WHERE line = 4) s ON b.id = s.customer) ON a.id < b.id
ORDER BY 1, 2 FOR UPDATE OF a;
SELECT ctid IS NOT NULL, c.tableoid::regclass, c FROM customer1 c WHERE id < 6 ORDER BY id;
-- Cursors with parameters, and those that are read again.
SELECT r.id, (SELECT max(credit) FROM customer WHERE region = r.id) FROM region r ORDER BY 1;
SELECT r.id, c.* FROM region r, LATERAL (SELECT id, r.id + region FROM customer WHERE region = r.id ORDER BY id LIMIT 2) c ORDER BY 1, 2;
SELECT r.name, count(c.id) FROM region r LEFT JOIN customer c ON c.region + floor(random()) = r.id GROUP BY 1 ORDER BY 1;
PREPARE find (int, text, int[]) AS SELECT id FROM customer WHERE (id = $1 OR name = $2 OR id = ANY ($3)) ORDER BY 1 LIMIT $1;
SET plan_cache_mode = force_generic_plan;
EXECUTE find (9, 'name 12', '{1,NULL,30}');
RESET plan_cache_mode;
DEALLOCATE find;
