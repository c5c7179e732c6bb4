"""A shop on SQLAlchemy's ORM, whose schema Alembic compares with its models."""

from __future__ import annotations

import enum
import os
import uuid
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, insert
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship


class Status(enum.Enum):
    open = 1
    paid = 2


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    __table_args__ = (
        sa.Index("customers_email", sa.text("lower(email)"), unique=True),
        sa.Index("customers_profile", "profile", postgresql_using="gin"),
        {"comment": "Whoever has ordered"},
    )
    id: Mapped[int] = mapped_column(sa.Identity(start=10), primary_key=True)
    email: Mapped[str] = mapped_column(sa.String(80), comment="As typed")
    token: Mapped[uuid.UUID] = mapped_column(server_default=sa.text("gen_random_uuid()"))
    profile: Mapped[dict[str, str]] = mapped_column(JSONB, server_default="{}")
    orders: Mapped[list[Order]] = relationship(passive_deletes="all")


class Order(Base):
    __tablename__ = "orders"
    __table_args__ = (
        sa.CheckConstraint("price > 0", name="priced"),
        sa.UniqueConstraint("customer_id", "item", name="once"),
        sa.Index("orders_open", sa.desc("placed"), postgresql_where="status = 'open'"),
    )
    id: Mapped[int] = mapped_column(sa.BigInteger, primary_key=True)
    customer_id: Mapped[int] = mapped_column(sa.ForeignKey("customers.id", ondelete="CASCADE"))
    item: Mapped[str] = mapped_column(sa.Text)
    price: Mapped[Decimal] = mapped_column(sa.Numeric(8, 2))
    quantity: Mapped[int] = mapped_column(server_default="1")
    total: Mapped[Decimal] = mapped_column(sa.Computed("price * quantity", persisted=True))
    status: Mapped[Status] = mapped_column(server_default="open")
    tags: Mapped[list[str] | None] = mapped_column(ARRAY(sa.Text))
    placed: Mapped[datetime] = mapped_column(sa.DateTime(True), server_default=sa.func.now())


@pytest.fixture
def db() -> Iterator[sa.Connection]:
    """A transaction that has made and filled the tables, and is then rolled back."""
    url = sa.make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        Base.metadata.create_all(connection)
        with Session(connection) as session:
            tea = Order(item="tea", price=Decimal("2.50"), quantity=4, tags=["hot"])
            cake = Order(item="cake", price=7, status=Status.paid)
            session.add(Customer(email="Ada@x.test", profile={"tier": "gold"}, orders=[tea, cake]))
            session.add(Customer(email="grace@x.test"))
            session.commit()
        yield connection


def test_queries(db: sa.Connection) -> None:
    spent = sa.func.sum(Order.total)
    ranking = sa.select(Customer.id, spent, sa.func.rank().over(order_by=spent.desc().nulls_last()))
    ranking = ranking.outerjoin(Customer.orders).group_by(Customer.id).order_by(Customer.id)
    assert [tuple(row) for row in db.execute(ranking)] == [(10, 17, 1), (11, None, 2)]

    hot = Customer.orders.any(Order.tags.contains(["hot"]))
    gold = sa.select(Customer).where(Customer.profile.contains({"tier": "gold"}), hot)
    ada = Session(db).scalars(gold.with_for_update()).one()
    assert {order.item: order.status for order in ada.orders} == {
        "tea": Status.open,
        "cake": Status.paid,
    }


def test_changes(db: sa.Connection) -> None:
    again = insert(Order).values(customer_id=10, item="tea", price=3)
    more = {"quantity": Order.quantity + again.excluded.quantity}
    upsert = again.on_conflict_do_update(constraint="once", set_=more).returning(Order.total)
    assert db.scalar(upsert) == Decimal("12.50")
    with pytest.raises(sa.exc.IntegrityError, match="customers_email"), db.begin_nested():
        db.execute(insert(Customer).values(email="ADA@x.test"))
    db.execute(sa.delete(Customer))
    assert db.scalar(sa.select(sa.func.count(Order.id))) == 0


def test_reflection(db: sa.Connection) -> None:
    orders = sa.Table("orders", sa.MetaData(), autoload_with=db)
    assert " ".join(str(sa.schema.CreateTable(orders).compile(db)).split()) == (
        "CREATE TABLE orders ( id BIGSERIAL NOT NULL, customer_id INTEGER NOT NULL,"
        " item TEXT NOT NULL, price NUMERIC(8, 2) NOT NULL, quantity INTEGER DEFAULT 1 NOT NULL,"
        " total NUMERIC GENERATED ALWAYS AS ((price * (quantity)::numeric)) STORED NOT NULL,"
        " status status DEFAULT 'open'::status NOT NULL, tags TEXT[],"
        " placed TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,"
        " CONSTRAINT orders_pkey PRIMARY KEY (id),"
        " CONSTRAINT orders_customer_id_fkey FOREIGN KEY(customer_id)"
        " REFERENCES customers (id) ON DELETE CASCADE,"
        " CONSTRAINT once UNIQUE NULLS DISTINCT (customer_id, item),"
        " CONSTRAINT priced CHECK (price > 0::numeric) )"
    )
    assert [str(sa.schema.CreateIndex(index).compile(db)) for index in orders.indexes] == [
        "CREATE INDEX orders_open ON orders (placed DESC) WHERE (status = 'open'::status)"
    ]


def test_alembic_finds_only_real_differences(db: sa.Connection) -> None:
    context = MigrationContext.configure(db, opts={"compare_server_default": True})
    assert compare_metadata(context, Base.metadata) == []

    migration = Operations(context)
    migration.add_column("orders", sa.Column("note", sa.Text))
    migration.drop_index("orders_open")
    migration.alter_column("customers", "email", type_=sa.String(200))
    (retyped,), *others = compare_metadata(context, Base.metadata)
    assert retyped[:4] == ("modify_type", None, "customers", "email")
    assert sorted(change[0] for change in others) == ["add_index", "remove_column"]
