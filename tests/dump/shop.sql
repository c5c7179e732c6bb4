-- One of each kind of object, with the options that pg_dump has to carry, and awkward data.

CREATE ROLE clerk LOGIN PASSWORD 'secret' CONNECTION LIMIT 5;
CREATE ROLE auditors;
GRANT auditors TO clerk WITH ADMIN OPTION;
ALTER ROLE clerk SET work_mem = '8MB';
COMMENT ON ROLE auditors IS 'read everything';

CREATE SCHEMA shop;
CREATE SCHEMA "Old Shop" AUTHORIZATION clerk;
COMMENT ON SCHEMA shop IS 'what is for sale';
CREATE EXTENSION pg_trgm;
CREATE EXTENSION citext WITH SCHEMA shop;
SET search_path = shop, public;

CREATE TYPE state AS ENUM ('new', 'paid', 'it''s gone');
ALTER TYPE state ADD VALUE 'packed' AFTER 'paid';
CREATE TYPE address AS (street text COLLATE "C", number int, tags varchar(8)[]);
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2');
CREATE TYPE weights AS RANGE (subtype = float8);
CREATE DOMAIN price AS numeric(8, 2) DEFAULT 0 NOT NULL CHECK (VALUE >= 0);
ALTER DOMAIN price ADD CONSTRAINT sane CHECK (VALUE < 100000) NOT VALID;
COMMENT ON TYPE state IS 'of an order';
COMMENT ON COLUMN address.number IS 'in the street';
COMMENT ON CONSTRAINT sane ON DOMAIN price IS 'a typo otherwise';

CREATE SEQUENCE tickets AS smallint INCREMENT -2 MINVALUE -99 MAXVALUE 7 START 5 CYCLE;
CREATE TABLE customers (
    id serial PRIMARY KEY,
    email citext UNIQUE,
    name varchar(40) NOT NULL CHECK (name <> ''),
    gone int,
    home address,
    joined timestamptz(0) DEFAULT now(),
    ticket smallint DEFAULT nextval('tickets'),
    photo bytea
) WITH (fillfactor = 80);
ALTER TABLE customers DROP COLUMN gone, ALTER name SET STATISTICS 50, ALTER photo SET STORAGE EXTERNAL;
CREATE TABLE items (
    id bigint GENERATED ALWAYS AS IDENTITY (START 100) PRIMARY KEY,
    "Title" text COLLATE "C" CONSTRAINT titled NOT NULL,
    cost price,
    taxed numeric GENERATED ALWAYS AS (cost * 1.2) STORED,
    weight weights,
    facts jsonb DEFAULT '{}',
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', "Title")) STORED,
    UNIQUE NULLS NOT DISTINCT ("Title", cost) INCLUDE (weight) DEFERRABLE,
    EXCLUDE USING gist (weight WITH &&) WHERE (cost > 0)
);
CREATE TABLE orders (
    id uuid NOT NULL,
    day date NOT NULL,
    customer int REFERENCES customers ON DELETE SET NULL,
    items bigint[] DEFAULT ARRAY[]::bigint[],
    state state DEFAULT 'new',
    wait interval day,
    PRIMARY KEY (id, day)
) PARTITION BY RANGE (day);
CREATE TABLE orders_old PARTITION OF orders FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE orders_new PARTITION OF orders DEFAULT PARTITION BY HASH (id);
CREATE TABLE orders_even PARTITION OF orders_new FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_odd PARTITION OF orders_new FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE "Old Shop".notes (line text NOT NULL DEFAULT '', score float8 CHECK (score <> 0));
CREATE UNLOGGED TABLE "Old Shop".drafts (author name) INHERITS ("Old Shop".notes);
CREATE TABLE addresses OF address;
ALTER TABLE "Old Shop".notes OWNER TO clerk, REPLICA IDENTITY FULL;

CREATE INDEX ON orders (state, day DESC) WHERE state <> 'new';
CREATE UNIQUE INDEX by_name ON customers (lower(name) text_pattern_ops, id) WITH (fillfactor = 70);
CREATE INDEX ON customers USING gin (name gin_trgm_ops);
CREATE INDEX ON items USING gin (facts jsonb_path_ops, words);
ALTER TABLE customers CLUSTER ON by_name;
CREATE STATISTICS related (ndistinct) ON name, (lower(name)), ticket FROM customers;
COMMENT ON INDEX by_name IS 'for the search box';
COMMENT ON COLUMN items.cost IS E'before tax,\nin euros';
COMMENT ON CONSTRAINT titled ON items IS 'for the label';

CREATE FUNCTION discounted(cost numeric, share numeric DEFAULT 0.1) RETURNS numeric
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN cost * (1 - share);
CREATE FUNCTION cheapest(VARIADIC ids bigint[]) RETURNS TABLE (id bigint, cost price)
    LANGUAGE sql STABLE ROWS 3
    BEGIN ATOMIC
        SELECT id, cost FROM items WHERE id = ANY (ids) ORDER BY cost LIMIT 3;
    END;
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = shop, public
    AS $$ BEGIN NEW.name := trim(NEW.name) || TG_ARGV[0]; RETURN NEW; END $$;
CREATE PROCEDURE forget(who int, INOUT count bigint DEFAULT NULL) LANGUAGE sql
    AS 'DELETE FROM shop.customers WHERE id = who RETURNING 1::bigint';
CREATE FUNCTION longer(text, text) RETURNS text LANGUAGE sql IMMUTABLE
    AS 'SELECT CASE WHEN length($2) > length($1) THEN $2 ELSE $1 END';
CREATE AGGREGATE longest(text) (SFUNC = longer, STYPE = text, INITCOND = '');
CREATE OPERATOR >>> (FUNCTION = longer, LEFTARG = text, RIGHTARG = text);
COMMENT ON FUNCTION discounted IS 'for sales';
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OF name ON customers
    FOR EACH ROW WHEN (NEW.name LIKE ' %') EXECUTE FUNCTION tidy('!');

CREATE VIEW spenders WITH (security_barrier) AS
    SELECT c.id, c.name >>> 'anonymous' AS name, sum(discounted(i.cost)) AS total, longest(i."Title")
    FROM customers c JOIN orders o ON o.customer = c.id, unnest(o.items) item
    LEFT JOIN items i ON i.id = item
    WHERE o.state IN ('paid', 'packed') AND c.email <> 'nobody@example.com'
    GROUP BY c.id;
CREATE VIEW newcomers AS SELECT id, name FROM customers WHERE id > 1 WITH LOCAL CHECK OPTION;
ALTER VIEW newcomers ALTER name SET DEFAULT 'someone';
CREATE MATERIALIZED VIEW ranking AS SELECT id, rank() OVER (ORDER BY total DESC) FROM spenders;
CREATE UNIQUE INDEX ON ranking (id);

GRANT USAGE ON SCHEMA shop TO auditors;
GRANT SELECT ON ALL TABLES IN SCHEMA shop TO auditors;
GRANT INSERT (name), UPDATE (name) ON customers TO clerk WITH GRANT OPTION;
GRANT USAGE ON SEQUENCE tickets TO clerk;
REVOKE EXECUTE ON FUNCTION tidy FROM PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO auditors;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON orders AS RESTRICTIVE FOR UPDATE TO clerk
    USING (customer IN (SELECT id FROM customers WHERE name = CURRENT_USER)) WITH CHECK (state <> 'new');

INSERT INTO customers (email, name, home, joined, photo) VALUES
    ('Ann@example.com', ' Ann', ROW('a "b", c\', 1, '{x,NULL}'), '2001-02-03 04:05:06+07', '\x00ff5c'),
    (NULL, E'tab\there\n\\.', ROW(NULL, NULL, NULL), 'infinity', ''),
    ('zoë@example.com', '名前', NULL, '0044-03-15 BC', NULL);
INSERT INTO items ("Title", cost, weight, facts) VALUES
    ('Running shoes', 59.9, '[0.1,0.30000000000000004)', '{"sizes": [41, 42.50], "x": null}'),
    ('\N', DEFAULT, 'empty', '"\u00e9\n"');
INSERT INTO orders
    SELECT md5(n::text)::uuid, date '2019-12-01' + n, n % 3 + 1, ARRAY[100, 100 + n % 2],
        (enum_range(NULL::state))[n % 4 + 1], n * interval '1 day'
    FROM generate_series(1, 200) n;
INSERT INTO "Old Shop".notes VALUES ('', 'NaN'), ('tiny', 5e-324);
INSERT INTO "Old Shop".drafts VALUES ('draft', '-Infinity', 'me');
INSERT INTO addresses VALUES ('High Street', 2, '[0:1]={a,b}');
REFRESH MATERIALIZED VIEW ranking;
