"""Draw the comparisons."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from measure import Result


class Pair(NamedTuple):
    postgres: Result
    unlatch: Result

    @property
    def rate(self) -> float:
        return self.unlatch.per_second / self.postgres.per_second

    @property
    def cpu(self) -> float:
        return self.postgres.cpu_us / self.unlatch.cpu_us


def plot_ratios(pairs: dict[str, Pair], path: Path) -> None:
    figure = Figure(figsize=(8, 1.5 + 0.4 * len(pairs)), layout="constrained")
    axes = figure.subplots()
    for shift, label, ratios in [
        (-0.2, "throughput", [pair.rate for pair in pairs.values()]),
        (0.2, "transactions per second of server CPU", [pair.cpu for pair in pairs.values()]),
    ]:
        places = [row + shift for row in range(len(pairs))]
        axes.bar_label(axes.barh(places, ratios, 0.4, label=label), fmt=" %.1fx", fontsize=8)
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1x", "2x", "5x", "10x", "20x", "50x"])
    axes.set_yticks(range(len(pairs)), list(pairs))
    axes.axvline(1, color="black")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    axes.set_title("Unlatch relative to PostgreSQL 18 (more is better)")
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig(path)


def plot_shapes(pairs: dict[str, Pair], path: Path) -> None:
    """A row for each shape or job, the slowest first, with a dot for each size and protocol."""
    rows: dict[str, list[tuple[str, Pair]]] = {}
    for name, pair in sorted(pairs.items(), key=lambda item: item[1].rate):
        _, size, subject, *_ = name.split("/")
        rows.setdefault(subject, []).append((size, pair))
    figure = Figure(figsize=(10, 1.5 + 0.17 * len(rows)), layout="constrained")
    for axes, measure, title in zip(
        figure.subplots(1, 2, sharey=True),
        ["rate", "cpu"],
        ["Throughput", "Transactions per second of server CPU"],
        strict=True,
    ):
        for size, label in [("10k", "ten thousand rows"), ("10m", "ten million rows")]:
            dots = [
                (getattr(pair, measure), place)
                for place, results in enumerate(rows.values())
                for own, pair in results
                if own == size
            ]
            axes.plot(*zip(*dots, strict=True), "o", markersize=4, alpha=0.7, label=label)
        axes.set_xscale("log")
        axes.set_xticks([1, 2, 3, 5, 10, 20, 50], ["1x", "2x", "3x", "5x", "10x", "20x", "50x"])
        axes.set_yticks(range(len(rows)), list(rows), fontsize=8)
        axes.axvline(1, color="black")
        axes.grid(alpha=0.3)
        axes.set(title=title, ylim=(len(rows), -1))
    figure.suptitle("Unlatch relative to PostgreSQL 18: a dot for each protocol (more is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(path)


def plot_sweeps(curves: dict[str, dict[int, Pair]], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    for place, (title, pairs) in enumerate(curves.items(), start=1):
        axes, clients = figure.add_subplot(2, 2, place), list(pairs)
        for label, side in [("Unlatch", 1), ("PostgreSQL 18", 0)]:
            axes.plot(
                clients, [pair[side].per_second for pair in pairs.values()], "o-", label=label
            )
        axes.set_xscale("log", base=2)
        axes.set_xticks(clients, map(str, clients))
        axes.set_ylim(bottom=0)
        axes.set(title=title, xlabel="clients", ylabel="transactions per second")
        axes.legend()
    figure.savefig(path)
