"""Django's runner makes a database for these, migrates it, and drops it afterwards."""

from datetime import UTC, date, datetime
from decimal import Decimal
from io import StringIO

from django.contrib.auth.models import User
from django.contrib.postgres.search import SearchQuery, SearchVector
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import Count, F, Sum, Window
from django.db.models.functions import TruncDate
from django.test import TestCase, TransactionTestCase

from library.models import Book, Loan


def printed_by(*command: str) -> str:
    call_command(*command, stdout=(out := StringIO()))
    return out.getvalue()


class Queries(TestCase):
    def setUp(self) -> None:
        self.ada = User.objects.create_superuser("ada", password="secret")
        self.dune, self.emma = Book.objects.bulk_create(
            [
                Book(title="Dune", price=9, tags=["sand"], details={"pages": 412}),
                Book(title="Emma's Travels", price=4, added=datetime(2024, 6, 30, 23, tzinfo=UTC)),
            ]
        )
        self.lend(date(2024, 1, 1), date(2024, 2, 1))

    def lend(self, start: date, end: date) -> None:
        Loan.objects.create(book=self.dune, reader=self.ada, period=(start, end))

    def test_lookups(self) -> None:
        books = Book.objects
        self.assertEqual(books.get(title__istartswith="du", tags__contains=["sand"]), self.dune)
        self.assertEqual(books.get(details__pages__gt=400), self.dune)
        self.assertEqual(books.get(loan__period__contains=date(2024, 1, 31)), self.dune)
        words = books.annotate(words=SearchVector("title", config="english"))
        self.assertEqual(words.get(words=SearchQuery("travelling", config="english")), self.emma)

    def test_annotations(self) -> None:
        books = Book.objects.order_by("title")
        totals = books.values_list(Count("loan"), Window(Sum("price"), order_by="title"))
        self.assertEqual(list(totals), [(1, 9), (0, 13)])
        self.assertEqual(books.values_list(TruncDate("added")).last(), (date(2024, 7, 1),))

    def test_updates(self) -> None:
        Book.objects.bulk_create(
            [Book(title="Dune", price=5)],
            update_conflicts=True,
            unique_fields=["title"],
            update_fields=["price"],
        )
        Book.objects.update(price=F("price") / 2)
        self.assertEqual(Book.objects.select_for_update().get(title="Dune").price, Decimal("2.5"))

    def test_a_book_is_lent_once_at_a_time(self) -> None:
        self.lend(date(2024, 2, 1), date(2024, 3, 1))
        with self.assertRaisesMessage(IntegrityError, "lent_once"), transaction.atomic():
            self.lend(date(2024, 2, 28), date(2024, 4, 1))

    def test_the_admin_site(self) -> None:
        self.assertTrue(self.client.login(username="ada", password="secret"))
        self.assertContains(self.client.get("/admin/auth/user/?q=AD"), "ada</a>")

    def test_inspectdb(self) -> None:
        models = printed_by("inspectdb", "library_book", "library_loan")
        for line in [
            "id = models.BigAutoField(primary_key=True)",
            "title = models.CharField(unique=True, max_length=100)",
            "price = models.DecimalField(max_digits=6, decimal_places=2, db_comment='In euros')",
            "book = models.ForeignKey(LibraryBook, models.DO_NOTHING)",
        ]:
            self.assertIn(line, models)


class Commits(TransactionTestCase):
    def test_foreign_keys_are_checked_at_commit(self) -> None:
        with self.assertRaisesMessage(IntegrityError, "foreign key"), transaction.atomic():
            Loan.objects.create(book_id=1, reader_id=1, period=(None, None))
            self.assertEqual(Loan.objects.count(), 1)
        self.assertEqual(Loan.objects.count(), 0)

    def test_a_server_side_cursor(self) -> None:
        Book.objects.bulk_create(Book(title=f"Volume {n}", price=n) for n in range(100))
        self.assertEqual(sum(book.price for book in Book.objects.iterator(chunk_size=7)), 4950)

    def test_migrations_go_both_ways(self) -> None:
        printed_by("migrate", "contenttypes", "zero")
        self.assertNotIn("library_book", connection.introspection.table_names())
        printed_by("migrate")
        self.assertEqual(printed_by("makemigrations", "--check"), "No changes detected\n")
