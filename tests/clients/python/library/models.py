from django.contrib.auth.models import User
from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import ArrayField, DateRangeField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Now


class Book(models.Model):
    title = models.CharField(max_length=100, unique=True)
    price = models.DecimalField(max_digits=6, decimal_places=2, db_comment="In euros")
    tags = ArrayField(models.TextField(), default=list)
    details = models.JSONField(default=dict)
    added = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [GinIndex(fields=["tags"], name="book_tags")]
        constraints = [models.CheckConstraint(condition=models.Q(price__gte=0), name="priced")]


class Loan(models.Model):
    book = models.ForeignKey(Book, models.CASCADE)
    reader = models.ForeignKey(User, models.PROTECT)
    period = DateRangeField()

    class Meta:
        constraints = [
            ExclusionConstraint(name="lent_once", expressions=[("book", "="), ("period", "&&")])
        ]
