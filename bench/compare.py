"""Compare Unlatch with a tuned PostgreSQL 18, in turns, and plot the results."""

from __future__ import annotations

import argparse
import csv
import fnmatch
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tqdm import tqdm

import jobs
import shapes
from measure import Result, load, measure, time_job
from plots import Pair, plot_sweeps
from servers import Postgres, Server, Unlatch
from shop import SIZES
from tpcc import TPCC
from workloads import SCALED, SWEEPS, WORKLOADS, Job, Setup, Workload

Work = Workload | Job


def everything() -> Iterator[Work]:
    yield from [*WORKLOADS, TPCC, *SCALED]
    for size in SIZES:
        yield from shapes.reads(size)
        yield from jobs.jobs(size)
        yield from shapes.writes(size)
    yield jobs.many_tables()


def compare(servers: list[Server], work: Work, seconds: int, rounds: int) -> Pair:
    """Each server's medians over the rounds. If there are several, one more warms it up."""
    results: list[list[Result]] = [[] for _ in servers]
    is_warmed = isinstance(work, Workload) and rounds > 1
    lengths = [seconds * work.stretch] * rounds if isinstance(work, Workload) else [0]
    for length in [1] * is_warmed + lengths:
        for server, own in zip(servers, results, strict=True):
            with server.alone_among(servers):
                if isinstance(work, Job):
                    own.append(time_job(server, work))
                else:
                    own.append(measure(server, work, length))
    if work.same_answer and len({server.script(work.same_answer) for server in servers}) > 1:
        raise RuntimeError(f"the servers' answers differ: {work.same_answer}")
    medians = (map(statistics.median, zip(*own[is_warmed:], strict=True)) for own in results)
    return Pair(*(Result(*values) for values in medians))


def describe(work: Work, pair: Pair) -> str:
    sides = (
        f"{name} {side.per_second:9.2f}/s {side.cpu_us:7.1f} us p99 {side.p99_ms:6.2f} ms"
        for name, side in pair._asdict().items()
    )
    return " | ".join([f"{work.name:36}", *sides, f"rate {pair.rate:.2f}x cpu {pair.cpu:.2f}x"])


@contextmanager
def loaded(setup: Setup, unlatch: Path) -> Iterator[list[Server]]:
    settings = {"shared_buffers": setup.cache, "fsync": setup.fsync, "ssl": setup.ssl}
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Postgres(settings | dict(setup.postgres_only))),
            stack.enter_context(Unlatch(unlatch, settings)),
        ]
        for server in servers:
            with server.alone_among(servers):
                load(server, setup)
                tqdm.write(f"{setup.name}: {server.data_megabytes():.0f} MB on {server.name}")
                if setup.memory_cap_mb:
                    stack.enter_context(server.capped(setup.memory_cap_mb))
        yield servers


def run(works: list[Work], args: argparse.Namespace) -> Iterator[tuple[Work, Pair]]:
    with tqdm(total=len(works), unit="workload") as progress:
        for setup in dict.fromkeys(work.setup for work in works):
            progress.set_description(setup.name)
            with loaded(setup, args.unlatch) as servers:
                for work in (work for work in works if work.setup == setup):
                    try:
                        pair = compare(servers, work, args.seconds, args.rounds)
                        progress.write(describe(work, pair))
                        yield work, pair
                    except RuntimeError as error:
                        progress.write(f"{work.name} failed: {error}")
                    progress.update()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = " ".join(work.name for work in (*WORKLOADS, TPCC, *SCALED))
    patterns = f"globs over: {names} shape/SIZE/NAME/PROTOCOL job/SIZE/NAME sweeps"
    parser.add_argument("patterns", nargs="*", default=["*"], help=patterns)
    parser.add_argument("--unlatch", type=Path, required=True, help="the release binary")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns)

    singles = [work for work in everything() if is_chosen(work.name)]
    swept = [work for works in SWEEPS.values() for work in works if is_chosen("sweeps")]
    if not singles and not swept:
        parser.error("no workload matches")
    args.out.mkdir(parents=True, exist_ok=True)
    results = {}
    with (args.out / "results.csv").open("w", buffering=1, newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["name", *(f"{a}_{b}" for a in Pair._fields for b in Result._fields)])
        for work, pair in run(list(dict.fromkeys([*singles, *swept])), args):
            results[work] = pair
            if work in singles:
                table.writerow([work.name, *(f"{value:.4g}" for side in pair for value in side)])
    if failures := len({*singles, *swept}) - len(results):
        sys.exit(f"{failures} failed")
    if swept:
        curves = {title: {w.clients: results[w] for w in works} for title, works in SWEEPS.items()}
        plot_sweeps(curves, args.out / "sweeps.png")


if __name__ == "__main__":
    main()
