"""Everyday statements on the shop, each over four protocols.

Those that only read run first, while both servers still hold the same data.
"""

# ruff: noqa: E501

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from shop import SIZES, documents, shop
from workloads import Workload, pipelined

PROTOCOLS = ["simple", "extended", "prepared", "pipelined"]
PIPELINE_DEPTH = 8
REPORT_CLIENTS = 4


@dataclass(frozen=True)
class Shape:
    name: str
    statements: str
    clients: int = 32
    counter: str = "SELECT 0"  # must grow by `step` for each transaction
    step: int = 0
    spills: bool = False  # both servers get too little work_mem
    tls: bool = False


def report(name: str, statements: str, spills: bool = False) -> Shape:
    return Shape(name, statements, REPORT_CLIENTS, spills=spills)


def draws(rows: int) -> dict[str, int]:
    """Each variable that a statement may name, and its greatest value. Digits may follow it."""
    return {
        "order": rows,
        "customer": rows // 10,
        "team": rows // 50,
        "key": rows * 2,
        "product": 1000,
        "document": documents(rows),
        "early": rows - 5000,
        "page": 20,
    }


def listed(template: str, count: int) -> str:
    return ", ".join(template.format(n) for n in range(count))


ORDER_JOIN = (
    "FROM orders o JOIN customers c ON c.id = o.customer_id JOIN products p ON p.id = o.product_id"
)
NEW_ORDER = "INSERT INTO orders (customer_id, product_id, quantity, total, status) VALUES"
ORDERS = "SELECT max(id) FROM orders"
HITS = "SELECT sum(n) FROM counters"

READS = [
    Shape("wide-row", "SELECT * FROM customers WHERE id = :customer"),
    Shape("tls", "SELECT * FROM orders WHERE id = :order", tls=True),
    Shape("text-key", "SELECT id, country FROM customers WHERE email = 'user' || :customer || '@example.com'"),
    Shape("uuid-key", "SELECT * FROM events WHERE id = md5(:order::text)::uuid"),
    Shape("orm-join", f"SELECT o.*, c.email, c.country, p.* {ORDER_JOIN} WHERE o.id = :order"),
    Shape(
        "orm-children",
        "SELECT c.email, o.*, p.name FROM customers c LEFT JOIN orders o ON o.customer_id = c.id "
        "LEFT JOIN products p ON p.id = o.product_id WHERE c.id = :customer ORDER BY o.id",
    ),
    Shape(
        "orm-json",
        "SELECT c.id, (SELECT json_agg(json_build_object('id', o.id, 'total', o.total) "
        "ORDER BY o.id) FROM orders o WHERE o.customer_id = c.id) FROM customers c "
        "WHERE c.id = :customer",
    ),
    Shape("latest", "SELECT * FROM orders WHERE customer_id = :customer ORDER BY created DESC LIMIT 5"),
    Shape("page-keyset", "SELECT * FROM orders WHERE id > :early ORDER BY id LIMIT 20"),
    Shape("page-offset", "SELECT * FROM orders ORDER BY id DESC LIMIT 20 OFFSET :page * 50"),
    Shape("in-list", f"SELECT id, status, total FROM orders WHERE id IN ({listed(':order{}', 20)}) ORDER BY id"),
    Shape(
        "exists",
        "SELECT id FROM customers c WHERE id BETWEEN :customer AND :customer + 9 AND EXISTS "
        "(SELECT FROM orders o WHERE o.customer_id = c.id AND o.status = 'new') ORDER BY id",
    ),
    Shape(
        "small-sum",
        "SELECT status, count(*), sum(total) FROM orders WHERE customer_id = :customer "
        "GROUP BY status ORDER BY status",
    ),
    Shape(
        "jsonb-search",
        "SELECT id, settings ->> 'plan' FROM customers "
        "WHERE settings @> jsonb_build_object('team', :team::int) ORDER BY id",
    ),
    Shape("unpruned", "SELECT count(*), max(value) FROM readings WHERE sensor = :customer"),
    Shape("large-value", "SELECT body FROM documents WHERE id = :document"),
    Shape("large-result", "SELECT * FROM orders WHERE id BETWEEN :early AND :early + 4999 ORDER BY id"),
    report("count", "SELECT count(*) FROM orders WHERE status = 'paid' AND note LIKE '%77%'"),
    report("numeric-sum", "SELECT sum(total), avg(total), sum(total * quantity) FROM orders"),
    report(
        "group-few",
        "SELECT date_trunc('month', created, 'UTC'), status, count(*), sum(total) FROM orders "
        "GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    report(
        "group-many",
        "SELECT actor, count(*) FROM events GROUP BY actor ORDER BY 2 DESC, 1 LIMIT 10",
    ),
    report(
        "join-report",
        f"SELECT c.country, p.category, sum(o.total) {ORDER_JOIN} WHERE o.status = 'done' "
        "GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10",
    ),
    report("top-n", "SELECT id, total FROM orders ORDER BY total DESC, id LIMIT 10"),
    report("jsonb-scan", "SELECT sum((payload ->> 'ms')::int) FROM events WHERE payload @> '{\"page\": 7}'"),
    report("unpruned-scan", "SELECT count(*), sum(value) FROM readings WHERE value < 500"),
    report(
        "window",
        "SELECT max(running) FROM (SELECT sum(total) OVER (PARTITION BY product_id ORDER BY id) "
        "AS running FROM orders WHERE status = 'new') s",
    ),
    report("sort-spill", "SELECT max(note) FROM (SELECT note FROM orders WHERE quantity < 3 ORDER BY note OFFSET 1) s", True),
    report(
        "join-spill",
        "SELECT count(*), sum(r.value) FROM readings r JOIN events e ON e.actor = r.sensor "
        "WHERE e.kind < 5 AND r.value < 300", True,
    ),
]  # fmt: skip

WRITES = [
    Shape("insert", f"{NEW_ORDER} (:customer, :product, 1, 9.99, 'new') RETURNING id", counter=ORDERS, step=1),
    Shape("insert-rows", NEW_ORDER + listed("(:customer{0}, :product, {0}, 9.99, 'new')", 50), counter=ORDERS, step=50),
    Shape("hot-parent", f"{NEW_ORDER} (1, :product, 1, 9.99, 'new')", counter=ORDERS, step=1),
    Shape("insert-uuid", "INSERT INTO events VALUES (gen_random_uuid(), :customer, 1, now(), '{\"page\": 1}')"),
    Shape(
        "many-indexes",
        "INSERT INTO tickets (owner, queue, title, opened, priority, token) VALUES (:customer, "
        ":page, 'Ticket ' || :order, now(), :page % 5, gen_random_uuid())",
        counter="SELECT count(*) FROM tickets", step=1,
    ),
    Shape("update-indexed", "UPDATE tickets SET owner = :customer1, opened = now() WHERE id = :customer"),
    Shape(
        "upsert",
        "INSERT INTO counters VALUES (:key, 1) ON CONFLICT (id) DO UPDATE SET n = counters.n + 1",
        counter=HITS, step=1,
    ),
    Shape(
        "update-wide",
        "UPDATE customers SET field_0 = 'changed', field_3 = now(), balance = balance + 1 "
        "WHERE id = :customer", counter="SELECT sum(balance)::bigint FROM customers", step=1,
    ),
    Shape(
        "jsonb-update",
        "UPDATE customers SET settings = jsonb_set(settings, '{visits}', to_jsonb(:order::int)) "
        "WHERE id = :customer",
    ),
    Shape(
        "lock-and-update",
        "BEGIN;\nSELECT * FROM orders WHERE id = :order FOR UPDATE;\n"
        "UPDATE orders SET status = 'paid' WHERE id = :order;\nCOMMIT",
    ),
    Shape("function", "SELECT place_order(:customer, :product)", counter=ORDERS, step=1),
    # It leaves gaps among the ids, so no later shape can be counted by them.
    Shape(
        "savepoints",
        "BEGIN;\nSAVEPOINT a;\nUPDATE orders SET status = 'sent' WHERE id = :order;\nRELEASE a;\n"
        f"SAVEPOINT b;\n{NEW_ORDER} (:customer, :product, 1, 9.99, 'new');\nROLLBACK TO b;\nCOMMIT",
    ),
    Shape(
        "notify",
        "WITH paid AS (UPDATE orders SET status = 'paid' WHERE id = :order RETURNING id) "
        "SELECT pg_notify('orders', id::text) FROM paid",
    ),
    Shape(
        "triggers", "UPDATE wallets SET balance = balance + 1.5 WHERE id = :customer",
        counter="SELECT count(*) FROM audit", step=1,
    ),
    Shape(
        "delete",
        "DELETE FROM counters WHERE id = :key;\n"
        "INSERT INTO counters VALUES (:key, 0) ON CONFLICT DO NOTHING",
    ),
    Shape("large-update", "UPDATE documents SET body = substr(body, 2) || 'x' WHERE id = :document"),
]  # fmt: skip


def script(shape: Shape, rows: int, protocol: str) -> str:
    names = dict.fromkeys(re.findall(r"(?<!:):([a-z]+)(\d*)", shape.statements))
    settings = "".join(f"\\set {name}{n} random(1, {draws(rows)[name]})\n" for name, n in names)
    once = f"{settings}{shape.statements};\n"
    if protocol != "pipelined":
        return once
    return pipelined("\\syncpipeline\n".join([once] * PIPELINE_DEPTH))


def reads(size: str) -> Iterator[Workload]:
    return workloads(READS, size)


def writes(size: str) -> Iterator[Workload]:
    return workloads(WRITES, size)


def workloads(shapes: list[Shape], size: str) -> Iterator[Workload]:
    rows = SIZES[size]
    for shape in shapes:
        # A report on millions of rows takes seconds, whatever the protocol.
        is_long = shape.clients == REPORT_CLIENTS and rows > 100_000
        for protocol in ["prepared"] if is_long else PROTOCOLS:
            is_pipelined = protocol == "pipelined"
            work_mem = f"-c work_mem={max(rows // 2500, 64)}kB" if shape.spills else ""
            yield Workload(
                f"shape/{size}/{shape.name}/{protocol}",
                shop(size),
                shape.clients,
                pgbench=f"-M {'prepared' if is_pipelined else protocol}",
                script=script(shape, rows, protocol),
                counter=shape.counter,
                step=shape.step * (PIPELINE_DEPTH if is_pipelined else 1),
                environment=(
                    ("PGOPTIONS", work_mem),
                    ("PGSSLMODE", "require" if shape.tls else "disable"),
                ),
                same_answer=sample(shape) if shape in READS and protocol == "prepared" else "",
                vacuum=protocol == PROTOCOLS[0] and shape in WRITES,
            )


def sample(shape: Shape) -> str:
    """The shape's statement, with a small number for each variable."""
    return re.sub(r"(?<!:):[a-z]+(\d*)", lambda it: f"7{it[1]}", shape.statements)
