CREATE SCHEMA shop;
COMMENT ON SCHEMA shop IS 'What is sold';
CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy');
CREATE TYPE shop.address AS (street text, number int, zip char(5) COLLATE "C");
CREATE TYPE shop.span AS RANGE (subtype = float8);
CREATE DOMAIN price AS numeric(10, 2) NOT NULL DEFAULT 0 CHECK (VALUE >= 0);
COMMENT ON COLUMN shop.address.zip IS 'Five digits';
COMMENT ON TYPE mood IS 'How it went';
CREATE SEQUENCE tickets AS smallint START 10 INCREMENT 5 MAXVALUE 1000 CYCLE;
CREATE TABLE customers (
    id serial PRIMARY KEY,
    obsolete int,
    name varchar(40) NOT NULL,
    "E-mail" text COLLATE "de-x-icu" UNIQUE,
    home shop.address,
    feeling mood DEFAULT 'fine',
    tags text[] DEFAULT '{}',
    joined timestamptz(3) DEFAULT now(),
    patience interval day to second(2),
    CONSTRAINT named CHECK (name <> '')
) WITH (fillfactor = 80);
ALTER TABLE customers DROP COLUMN obsolete;
ALTER TABLE customers ADD COLUMN visits int DEFAULT 1;
COMMENT ON TABLE customers IS 'Who buys';
COMMENT ON COLUMN customers.name IS 'In full';
CREATE TABLE shop.orders (
    id bigint GENERATED ALWAYS AS IDENTITY (START 100),
    line smallint,
    customer int REFERENCES customers ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    each price,
    count int CHECK (count > 0),
    total numeric GENERATED ALWAYS AS (each * count) STORED,
    details jsonb,
    PRIMARY KEY (id, line)
);
CREATE UNLOGGED TABLE shop.returns (
    line smallint,
    id bigint,
    reason bit varying(8),
    FOREIGN KEY (line, id) REFERENCES shop.orders (line, id) MATCH FULL ON UPDATE SET NULL
);
CREATE INDEX by_name ON customers (lower(name), joined DESC NULLS LAST) WHERE visits > 1;
CREATE UNIQUE INDEX by_customer ON shop.orders (customer, line) INCLUDE (count) NULLS NOT DISTINCT;
COMMENT ON INDEX by_name IS 'For searches';
CREATE VIEW spending AS
    SELECT c.name, sum(o.total) AS spent FROM customers c JOIN shop.orders o ON o.customer = c.id GROUP BY c.name;
CREATE MATERIALIZED VIEW totals AS SELECT count(*) AS n FROM customers;
CREATE TABLE events (day date NOT NULL, what text) PARTITION BY RANGE (day);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE INDEX ON events (day);
GRANT SELECT, UPDATE (what) ON events TO pg_monitor;
CREATE FUNCTION gross(net price, rate numeric DEFAULT 0.2, OUT total numeric, OUT tax numeric)
    IMMUTABLE STRICT LANGUAGE sql AS 'SELECT net * (1 + rate), net * rate';
CREATE FUNCTION named(VARIADIC names text[]) RETURNS TABLE (id int) STABLE LANGUAGE sql
    BEGIN ATOMIC SELECT id FROM customers WHERE name = ANY (names); END;
CREATE PROCEDURE rest(INOUT n int) LANGUAGE plpgsql SET work_mem = '1MB' AS 'BEGIN n := n + 1; END';
COMMENT ON FUNCTION gross IS 'With tax';
