-- What an import must get right beyond shop.sql, which is loaded first.

CREATE ROLE "night shift" LOGIN PASSWORD 'owl' VALID UNTIL '2100-01-01' IN ROLE auditors;
ALTER ROLE "night shift" SET search_path = "$user", "Old Shop", "a,""b";
CREATE ROLE stranger;
ALTER DATABASE postgres SET DateStyle = 'SQL, DMY';
ALTER DATABASE postgres SET extra_float_digits = -3;
ALTER DATABASE postgres SET app.motto = E'one;\n DATABASE postgres two';
ALTER ROLE clerk IN DATABASE postgres SET work_mem = '9MB';
REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC;

-- Enough pages for several slices, and equal rows.
CREATE TABLE public.wide (n int, filler text, amount numeric, at timestamptz) WITH (fillfactor = 10);
INSERT INTO public.wide
    SELECT n / 2, repeat('x', 400), n / 2 / 7.0, '2020-01-02' FROM generate_series(1, 600) n;

CREATE TABLE public."it's ""odd"";
indeed" ("select" int, "a, b" text);
INSERT INTO public."it's ""odd"";
indeed" VALUES (-1, NULL), (NULL, '');
CREATE TABLE public.no_columns ();
INSERT INTO public.no_columns SELECT FROM generate_series(1, 3);
CREATE TABLE public.no_rows (n int);
CREATE TABLE public.computed (one int GENERATED ALWAYS AS (1) STORED);
INSERT INTO public.computed DEFAULT VALUES;

-- The partition that a label belongs in depends on its OID.
CREATE TABLE public.by_state (n int, state shop.state) PARTITION BY HASH (state);
CREATE TABLE public.by_state_0 PARTITION OF public.by_state FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE public.by_state_1 (state shop.state, n int);
ALTER TABLE public.by_state ATTACH PARTITION public.by_state_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO public.by_state SELECT 1, unnest(enum_range(NULL::shop.state));

-- Rows that break a constraint which came later.
CREATE TABLE public.legacy (customer int);
INSERT INTO public.legacy VALUES (-5);
ALTER TABLE public.legacy ADD CHECK (customer > 0) NOT VALID,
    ADD FOREIGN KEY (customer) REFERENCES shop.customers NOT VALID;
