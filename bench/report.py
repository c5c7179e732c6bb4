"""Rewrite the tables and plots of docs/performance.md from the results in docs/results.csv."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from measure import Result
from plots import Pair, plot_ratios, plot_shapes
from shapes import PROTOCOLS
from shop import SIZES
from workloads import WORKLOADS

DOCS = Path(__file__).resolve().parents[1] / "docs"
Results = dict[str, Pair]


def read(path: Path) -> Results:
    with path.open(newline="") as file:
        rows = [(name, list(map(float, values))) for name, *values in list(csv.reader(file))[1:]]
    return {name: Pair(Result(*values[:3]), Result(*values[3:])) for name, values in rows}


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def ratios(pair: Pair | None) -> str:
    if pair is None:
        return ""
    text = f"{pair.rate:.1f} / {pair.cpu:.1f}"
    return f"**{text}**" if pair.rate < 1 else text


def in_full(results: Results) -> str:
    def cells(name: str, pair: Pair) -> list[str]:
        rate, cpu, p99 = zip(*pair, strict=True)
        return [
            f"`{name}`",
            "{:,.0f} / {:,.0f}".format(*rate),
            f"{pair.rate:.2f}x",
            "{:,.1f} / {:,.1f}".format(*cpu),
            f"{pair.cpu:.2f}x",
            "{:,.2f} / {:,.2f}".format(*p99),
        ]

    head = ["Workload", "Transactions a second", "Ratio", "Server CPU, µs", "Ratio", "p99, ms"]
    return table(head, (cells(*item) for item in results.items()))


def subjects(results: Results) -> list[str]:
    return list(dict.fromkeys(name.split("/")[2] for name in results))


def by_shape(shapes: Results) -> str:
    columns = [(size, protocol) for size in SIZES for protocol in PROTOCOLS]
    rows = (
        [f"`{name}`", *(ratios(shapes.get(f"shape/{a}/{name}/{b}")) for a, b in columns)]
        for name in subjects(shapes)
    )
    return table(["Shape", *(f"{size} {protocol}" for size, protocol in columns)], rows)


def by_job(jobs: Results) -> str:
    def cells(pair: Pair | None) -> list[str]:
        if pair is None:
            return ["", ""]
        return [" / ".join(f"{1 / side.per_second:.2f}" for side in pair), ratios(pair)]

    head = ["Job", *(f"{size}, {what}" for size in SIZES for what in ("seconds", "ratios"))]
    rows = (
        [f"`{name}`", *(cell for size in SIZES for cell in cells(jobs.get(f"job/{size}/{name}")))]
        for name in subjects(jobs)
    )
    return table(head, rows)


def summary(groups: dict[str, Results]) -> str:
    def cells(title: str, results: Results) -> list[str]:
        worst = min(results, key=lambda name: results[name].rate)
        return [
            title,
            str(len(results)),
            f"{geometric_mean(pair.rate for pair in results.values()):.2f}x",
            f"{geometric_mean(pair.cpu for pair in results.values()):.2f}x",
            f"{results[worst].rate:.2f}x `{worst.partition('/')[2]}`",
        ]

    head = ["Geometric means", "Results", "Throughput", "Server CPU", "Lowest throughput"]
    return table(head, (cells(*item) for item in groups.items()))


def main() -> None:
    results = read(DOCS / "results.csv")

    def matching(pattern: str) -> Results:
        return {name: pair for name, pair in results.items() if re.match(pattern, name)}

    standard = {work.name: results[work.name] for work in WORKLOADS}
    groups = {"All shapes and jobs": matching("shape/|job/")}
    groups |= {f"Shapes, {size} rows": matching(f"shape/{size}/") for size in SIZES}
    groups |= {f"Shapes, {each}": matching(f"shape/.*/{each}$") for each in PROTOCOLS}
    groups["Jobs"] = matching("job/")
    tables = {
        "standard": in_full(standard | matching("tpcc")),
        "summary": summary(groups),
        "shapes": by_shape(matching("shape/")),
        "jobs": by_job(matching("job/")),
        "scaled": in_full(matching("large/|disk/")),
    }
    page = DOCS / "performance.md"
    marked = r"(<!-- (\w+) -->\n\n)(?:\|.*\n)*"
    page.write_text(re.sub(marked, lambda it: it[1] + tables[it[2]], page.read_text()))
    plot_ratios(standard | matching("tpcc"), DOCS / "ratios.png")
    plot_shapes(matching("shape/|job/"), DOCS / "shapes.png")


if __name__ == "__main__":
    main()
