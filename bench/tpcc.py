"""A workload derived from TPC-C (revision 5.11), as pgbench scripts. It is not a TPC-C result.

It has the five transactions, their mix and their skew, but no keying or thinking time, and a
client draws a warehouse for each transaction. Clause numbers are the specification's.
"""

from __future__ import annotations

from workloads import Setup, Workload

WAREHOUSES = 10
ITEMS = 100_000
MOST_LINES = 15
SYLLABLES = "(ARRAY['BAR','OUGHT','ABLE','PRI','PRES','ESE','ANTI','CALLY','ATION','EING'])"
ADDRESS = "street_1 varchar(20), street_2 varchar(20), city varchar(20), state char(2), zip char(9)"


def last_name(number: str) -> str:
    """Clause 4.3.2.3."""
    digits = (f"{SYLLABLES}[{number} / {power} % 10 + 1]" for power in (100, 10, 1))
    return " || ".join(digits)


def letters(shortest: int, longest: int) -> str:
    pool = f"repeat(md5(random()::text), {longest // 32 + 1})"
    return f"left({pool}, random({shortest}, {longest}))"


def address(prefix: str) -> str:
    return ", ".join(f"{prefix}_{column}" for column in ADDRESS.split(", "))


def address_of(prefix: str) -> str:
    return ", ".join(f"{prefix}_{column.split()[0]}" for column in ADDRESS.split(", "))


SOME_ADDRESS = ", ".join([letters(10, 20)] * 3) + ", 'AB', random(1000, 9999) || '11111'"
SOME_DATA = f"{letters(18, 42)} || CASE WHEN random() < 0.1 THEN 'ORIGINAL' ELSE '' END"
DISTRICTS = f"generate_series(1, {WAREHOUSES}) w, generate_series(1, 10) d"

# Clauses 1.3 and 4.3.3.
SCHEMA = f"""
CREATE TABLE warehouse (w_id int, w_name varchar(10), {address("w")}, w_tax numeric(4, 4),
    w_ytd numeric(12, 2));
CREATE TABLE district (d_w_id int, d_id int, d_name varchar(10), {address("d")},
    d_tax numeric(4, 4), d_ytd numeric(12, 2), d_next_o_id int);
CREATE TABLE customer (c_w_id int, c_d_id int, c_id int, c_first varchar(16), c_middle char(2),
    c_last varchar(16), {address("c")}, c_phone char(16), c_since timestamp, c_credit char(2),
    c_credit_lim numeric(12, 2), c_discount numeric(4, 4), c_balance numeric(12, 2),
    c_ytd_payment numeric(12, 2), c_payment_cnt int, c_delivery_cnt int, c_data varchar(500));
CREATE TABLE history (h_c_w_id int, h_c_d_id int, h_c_id int, h_w_id int, h_d_id int,
    h_date timestamp, h_amount numeric(6, 2), h_data varchar(24));
CREATE TABLE new_order (no_w_id int, no_d_id int, no_o_id int);
CREATE TABLE orders (o_w_id int, o_d_id int, o_id int, o_c_id int, o_entry_d timestamp,
    o_carrier_id int, o_ol_cnt int, o_all_local int);
CREATE TABLE order_line (ol_w_id int, ol_d_id int, ol_o_id int, ol_number int, ol_i_id int,
    ol_supply_w_id int, ol_delivery_d timestamp, ol_quantity int, ol_amount numeric(6, 2),
    ol_dist_info char(24));
CREATE TABLE item (i_id int, i_im_id int, i_name varchar(24), i_price numeric(5, 2),
    i_data varchar(50));
CREATE TABLE stock (s_w_id int, s_i_id int, s_quantity int,
    {", ".join(f"s_dist_{d} char(24)" for d in range(1, 11))},
    s_ytd int, s_order_cnt int, s_remote_cnt int, s_data varchar(50));

INSERT INTO warehouse SELECT w, {letters(6, 10)}, {SOME_ADDRESS}, random(0, 2000) / 1e4, 300000
    FROM generate_series(1, {WAREHOUSES}) w;
INSERT INTO district SELECT w, d, {letters(6, 10)}, {SOME_ADDRESS}, random(0, 2000) / 1e4, 30000,
    3001 FROM {DISTRICTS};
INSERT INTO customer SELECT w, d, c, {letters(8, 16)}, 'OE', {last_name("name")}, {SOME_ADDRESS},
    '0123456789012345', now(), CASE WHEN random() < 0.1 THEN 'BC' ELSE 'GC' END, 50000,
    random(0, 5000) / 1e4, -10, 10, 1, 0, {letters(300, 500)}
    FROM (SELECT *, CASE WHEN c <= 1000 THEN c - 1
            ELSE ((random(0, 255) | random(0, 999)) + 157) % 1000 END AS name
        FROM {DISTRICTS}, generate_series(1, 3000) c ORDER BY w, d, c) named;
INSERT INTO history SELECT c_w_id, c_d_id, c_id, c_w_id, c_d_id, now(), 10, {letters(12, 24)}
    FROM customer;
INSERT INTO orders SELECT w, d, o, o * 1997 % 3000 + 1, now(),
    CASE WHEN o < 2101 THEN random(1, 10) END, random(5, 15), 1
    FROM {DISTRICTS}, generate_series(1, 3000) o ORDER BY w, d, o;
INSERT INTO new_order SELECT o_w_id, o_d_id, o_id FROM orders WHERE o_carrier_id IS NULL;
INSERT INTO order_line SELECT o_w_id, o_d_id, o_id, n, random(1, {ITEMS}), o_w_id,
    CASE WHEN o_id < 2101 THEN o_entry_d END, 5,
    CASE WHEN o_id < 2101 THEN 0 ELSE random(1, 999999) / 100.0 END, left(md5(o_id::text), 24)
    FROM orders, generate_series(1, o_ol_cnt) n;
INSERT INTO item SELECT i, random(1, 10000), {letters(14, 24)}, random(100, 10000) / 100.0,
    {SOME_DATA} FROM generate_series(1, {ITEMS}) i;
INSERT INTO stock SELECT w, i, random(10, 100), {", ".join(["left(i_name || i_data, 24)"] * 10)},
    0, 0, 0, i_data FROM generate_series(1, {WAREHOUSES}) w,
    (SELECT i_id AS i, * FROM item) item ORDER BY w, i;

ALTER TABLE warehouse ADD PRIMARY KEY (w_id);
ALTER TABLE district ADD PRIMARY KEY (d_w_id, d_id);
ALTER TABLE customer ADD PRIMARY KEY (c_w_id, c_d_id, c_id);
ALTER TABLE new_order ADD PRIMARY KEY (no_w_id, no_d_id, no_o_id);
ALTER TABLE orders ADD PRIMARY KEY (o_w_id, o_d_id, o_id);
ALTER TABLE order_line ADD PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number);
ALTER TABLE item ADD PRIMARY KEY (i_id);
ALTER TABLE stock ADD PRIMARY KEY (s_w_id, s_i_id);
CREATE INDEX ON customer (c_w_id, c_d_id, c_last, c_first);
CREATE INDEX ON orders (o_w_id, o_d_id, o_c_id, o_id);
"""


def skewed(mask: int, low: int, high: int, shift: int) -> str:
    """NURand, of clause 2.1.6."""
    return f"((random(0, {mask}) | random({low}, {high})) + {shift}) % {high - low + 1} + {low}"


def remote(percent: int) -> str:
    other = f"(:w + random(0, {WAREHOUSES - 2})) % {WAREHOUSES} + 1"
    return f"CASE WHEN random(1, 100) <= {percent} THEN {other} ELSE :w END"


HOME = f"\\set w random(1, {WAREHOUSES})\n\\set d random(1, 10)\n"
CUSTOMER = "c_w_id = :cw AND c_d_id = :cd AND c_id = :c"
# Six in ten are found by name: the middle one of those who have it (clause 2.5.2.2).
FIND_CUSTOMER = f"""\
\\set c {skewed(1023, 1, 3000, 259)}
\\if random(1, 100) <= 60
\\set name {skewed(255, 0, 999, 223)}
SELECT (array_agg(c_id ORDER BY c_first))[(count(*) + 1) / 2] AS c FROM customer
    WHERE c_w_id = :cw AND c_d_id = :cd AND c_last = {last_name(":name")} \\gset
\\endif
"""


def order_line(n: int) -> str:
    infos = " ".join(f"WHEN {d} THEN s_dist_{d}" for d in range(1, 11))
    return f"""\
\\if :lines >= {n}
\\set i {skewed(8191, 1, ITEMS, 7911)}
\\set quantity random(1, 10)
\\if :fails and :lines = {n}
SELECT i_price FROM item WHERE i_id = {ITEMS + 1};
\\else
SELECT i_price AS price, i_name, i_data FROM item WHERE i_id = :i \\gset
UPDATE stock SET s_ytd = s_ytd + :quantity, s_order_cnt = s_order_cnt + 1,
    s_quantity = s_quantity - :quantity + CASE WHEN s_quantity < :quantity + 10 THEN 91 ELSE 0 END,
    s_remote_cnt = s_remote_cnt + (s_w_id <> :w)::int WHERE s_w_id = :supplier{n} AND s_i_id = :i
    RETURNING s_quantity, s_data, CASE :d::int {infos} END AS info \\gset
INSERT INTO order_line VALUES (:w, :d, :o, {n}, :i, :supplier{n}, NULL, :quantity,
    :quantity::int * :price::numeric, :info);
\\endif
\\endif
"""


LINES = range(1, MOST_LINES + 1)
SUPPLIERS = "".join(f"\\set supplier{n} {remote(1)}\n" for n in LINES)
ALL_LOCAL = " and ".join(f"(:supplier{n} = :w or :lines < {n})" for n in LINES)

# Clause 2.4. One in a hundred names an item that does not exist, and rolls back.
NEW_ORDER = f"""{HOME}{SUPPLIERS}\
\\set c {skewed(1023, 1, 3000, 259)}
\\set lines random(5, {MOST_LINES})
\\set fails random(1, 100) = 1
\\set local CASE WHEN {ALL_LOCAL} THEN 1 ELSE 0 END
BEGIN;
SELECT c_discount, c_last, c_credit, w_tax FROM customer JOIN warehouse ON w_id = c_w_id
    WHERE c_w_id = :w AND c_d_id = :d AND c_id = :c;
UPDATE district SET d_next_o_id = d_next_o_id + 1 WHERE d_w_id = :w AND d_id = :d
    RETURNING d_next_o_id - 1 AS o, d_tax \\gset
INSERT INTO orders VALUES (:w, :d, :o, :c, now(), NULL, :lines, :local);
INSERT INTO new_order VALUES (:w, :d, :o);
{"".join(map(order_line, LINES))}\
\\if :fails
ROLLBACK;
\\else
COMMIT;
\\endif
"""

# Clause 2.5.
PAYMENT = f"""{HOME}\
\\set cw {remote(15)}
\\set cd CASE WHEN :cw = :w THEN :d ELSE random(1, 10) END
\\set cents random(100, 500000)
BEGIN;
UPDATE warehouse SET w_ytd = w_ytd + :cents / 100.0 WHERE w_id = :w
    RETURNING w_name, {address_of("w")} \\gset
UPDATE district SET d_ytd = d_ytd + :cents / 100.0 WHERE d_w_id = :w AND d_id = :d
    RETURNING d_name, {address_of("d")} \\gset
{FIND_CUSTOMER}\
UPDATE customer SET c_balance = c_balance - :cents / 100.0, c_payment_cnt = c_payment_cnt + 1,
    c_ytd_payment = c_ytd_payment + :cents / 100.0, c_data = CASE c_credit WHEN 'GC' THEN c_data
    ELSE left(concat_ws(' ', c_id, c_d_id, c_w_id, :d::int, :w::int, :cents::int, c_data), 500) END
    WHERE {CUSTOMER} RETURNING c_first, c_middle, c_last, {address_of("c")}, c_phone, c_since,
    c_credit, c_credit_lim, c_discount, c_balance;
INSERT INTO history VALUES (:cw, :cd, :c, :w, :d, now(), :cents / 100.0,
    :w_name || '    ' || :d_name);
COMMIT;
"""

# Clause 2.6.
ORDER_STATUS = f"""{HOME}\
\\set cw :w
\\set cd :d
BEGIN ISOLATION LEVEL REPEATABLE READ;
{FIND_CUSTOMER}\
SELECT c_balance, c_first, c_middle, c_last FROM customer WHERE {CUSTOMER};
SELECT o_id AS o, o_entry_d, coalesce(o_carrier_id, 0) AS carrier FROM orders
    WHERE o_w_id = :w AND o_d_id = :d AND o_c_id = :c ORDER BY o_id DESC LIMIT 1 \\gset
SELECT ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d FROM order_line
    WHERE ol_w_id = :w AND ol_d_id = :d AND ol_o_id = :o;
COMMIT;
"""


def deliver(d: int) -> str:
    return f"""\
\\set o 0
DELETE FROM new_order WHERE no_w_id = :w AND no_d_id = {d} AND no_o_id = (SELECT min(no_o_id)
    FROM new_order WHERE no_w_id = :w AND no_d_id = {d}) RETURNING no_o_id AS o \\aset
\\if :o > 0
UPDATE orders SET o_carrier_id = :carrier WHERE o_w_id = :w AND o_d_id = {d} AND o_id = :o
    RETURNING o_c_id AS c \\gset
WITH delivered AS (UPDATE order_line SET ol_delivery_d = now()
    WHERE ol_w_id = :w AND ol_d_id = {d} AND ol_o_id = :o RETURNING ol_amount)
    SELECT sum(ol_amount) AS amount FROM delivered \\gset
UPDATE customer SET c_balance = c_balance + :amount, c_delivery_cnt = c_delivery_cnt + 1
    WHERE c_w_id = :w AND c_d_id = {d} AND c_id = :c;
\\endif
"""


# Clause 2.7.
DELIVERY = f"""{HOME}\
\\set carrier random(1, 10)
BEGIN;
{"".join(map(deliver, range(1, 11)))}\
COMMIT;
"""

# Clause 2.8.
STOCK_LEVEL = f"""{HOME}\
\\set threshold random(10, 20)
SELECT d_next_o_id AS o FROM district WHERE d_w_id = :w AND d_id = :d \\gset
SELECT count(DISTINCT s_i_id) FROM order_line JOIN stock ON s_w_id = ol_w_id AND s_i_id = ol_i_id
    WHERE ol_w_id = :w AND ol_d_id = :d AND ol_o_id BETWEEN :o - 20 AND :o - 1
    AND s_quantity < :threshold;
"""

# Each finds the rows that break one of the consistency conditions of clause 3.3.2.
VIOLATIONS = [
    # 1 and 8
    """SELECT FROM warehouse WHERE w_ytd <> (SELECT sum(d_ytd) FROM district WHERE d_w_id = w_id)
    OR w_ytd <> (SELECT sum(h_amount) FROM history WHERE h_w_id = w_id)""",
    # 2 and 3
    """SELECT FROM district,
    LATERAL (SELECT max(o_id) FROM orders WHERE (o_w_id, o_d_id) = (d_w_id, d_id)) o,
    LATERAL (SELECT min(no_o_id), max(no_o_id), count(*) FROM new_order
        WHERE (no_w_id, no_d_id) = (d_w_id, d_id)) n
    WHERE d_next_o_id - 1 <> o.max OR o.max <> n.max OR n.max - n.min + 1 <> n.count""",
    # 5
    """SELECT FROM orders LEFT JOIN new_order
    ON (no_w_id, no_d_id, no_o_id) = (o_w_id, o_d_id, o_id)
    WHERE (o_carrier_id IS NULL) = (no_o_id IS NULL)""",
    # 4, 6 and 7
    """SELECT FROM orders FULL JOIN (SELECT ol_w_id, ol_d_id, ol_o_id, count(*) AS lines,
        count(ol_delivery_d) AS delivered FROM order_line GROUP BY 1, 2, 3) l
    ON (ol_w_id, ol_d_id, ol_o_id) = (o_w_id, o_d_id, o_id) WHERE lines IS DISTINCT FROM o_ol_cnt
    OR delivered <> CASE WHEN o_carrier_id IS NULL THEN 0 ELSE lines END""",
    # 9
    """SELECT FROM district JOIN (SELECT h_w_id, h_d_id, sum(h_amount) FROM history GROUP BY 1, 2) h
    ON (h_w_id, h_d_id) = (d_w_id, d_id) WHERE d_ytd <> h.sum""",
    # 10 and 12
    """SELECT FROM customer
    JOIN (SELECT h_c_w_id, h_c_d_id, h_c_id, sum(h_amount) AS paid FROM history GROUP BY 1, 2, 3) h
        ON (h_c_w_id, h_c_d_id, h_c_id) = (c_w_id, c_d_id, c_id)
    LEFT JOIN (SELECT o_w_id, o_d_id, o_c_id, sum(ol_amount) AS owed FROM orders JOIN order_line
        ON (ol_w_id, ol_d_id, ol_o_id) = (o_w_id, o_d_id, o_id)
        WHERE ol_delivery_d IS NOT NULL AND ol_amount > 0 GROUP BY 1, 2, 3) o
        ON (o_w_id, o_d_id, o_c_id) = (c_w_id, c_d_id, c_id)
    WHERE c_balance <> coalesce(owed, 0) - paid OR c_ytd_payment <> paid""",
]

TPCC = Workload(
    "tpcc",
    Setup("derived from TPC-C", schema=SCHEMA),
    # Orders take their items in any order, so a rare deadlock is part of the work.
    pgbench="-M prepared --max-tries=10",
    mix=((NEW_ORDER, 45), (PAYMENT, 43), (ORDER_STATUS, 4), (DELIVERY, 4), (STOCK_LEVEL, 4)),
    stretch=4,
    invariant="SELECT " + " AND ".join(f"NOT EXISTS ({rows})" for rows in VIOLATIONS),
)
