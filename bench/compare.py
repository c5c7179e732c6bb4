"""Compare Unlatch with a tuned PostgreSQL 18, in turns, and plot the results."""

from __future__ import annotations

import argparse
import fnmatch
import statistics
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from measure import Result, load, measure
from plots import Pair, plot_ratios, plot_sweeps
from servers import Postgres, Server, Unlatch
from workloads import SWEEPS, WORKLOADS, Workload


def compare(servers: list[Server], work: Workload, seconds: int, rounds: int) -> Pair:
    """Each server's medians over the rounds, after one that warms it up."""
    results: list[list[Result]] = [[] for _ in servers]
    for length in [1] + [seconds * work.stretch] * rounds:
        for server, own in zip(servers, results, strict=True):
            with server.alone_among(servers):
                own.append(measure(server, work, length))
    medians = (map(statistics.median, zip(*own[1:], strict=True)) for own in results)
    return Pair(*(Result(*values) for values in medians))


def describe(work: Workload, pair: Pair) -> str:
    sides = (
        f"{name} {side.per_second:7.0f}/s {side.cpu_us:7.1f} us p99 {side.p99_ms:6.2f} ms"
        for name, side in pair._asdict().items()
    )
    ratios = f"rate {pair.rate:.2f}x cpu {pair.cpu:.2f}x"
    return " | ".join([f"{work.name:18} {work.clients:3} clients", *sides, ratios])


def run(works: list[Workload], args: argparse.Namespace) -> dict[Workload, Pair]:
    results = {}
    with tqdm(total=len(works), unit="workload") as progress:
        for setup in dict.fromkeys(work.setup for work in works):
            settings = {"shared_buffers": setup.cache, "fsync": setup.fsync}
            progress.set_description(setup.name)
            with ExitStack() as stack:
                servers = [
                    stack.enter_context(Postgres(settings | dict(setup.postgres_only))),
                    stack.enter_context(Unlatch(args.unlatch, settings)),
                ]
                for server in servers:
                    with server.alone_among(servers):
                        load(server, setup)
                for work in (work for work in works if work.setup == setup):
                    results[work] = compare(servers, work, args.seconds, args.rounds)
                    progress.write(describe(work, results[work]))
                    progress.update()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = " ".join(work.name for work in WORKLOADS)
    parser.add_argument("patterns", nargs="*", default=["*"], help=f"globs over: {names} sweeps")
    parser.add_argument("--unlatch", type=Path, required=True, help="the release binary")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the plots")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in args.patterns)

    singles = [work for work in WORKLOADS if is_chosen(work.name)]
    swept = [work for works in SWEEPS.values() for work in works if is_chosen("sweeps")]
    if not singles + swept:
        parser.error("no workload matches")
    results = run(list(dict.fromkeys(singles + swept)), args)
    args.out.mkdir(parents=True, exist_ok=True)
    if singles:
        plot_ratios({work.name: results[work] for work in singles}, args.out / "ratios.png")
    if swept:
        curves = {title: {w.clients: results[w] for w in works} for title, works in SWEEPS.items()}
        plot_sweeps(curves, args.out / "sweeps.png")
    print(f"The plots are in {args.out}")


if __name__ == "__main__":
    main()
