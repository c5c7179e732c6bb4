"""Run varied work on an instrumented server, which writes its profile when it stops."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

import jobs
import shapes
from measure import drive, load, time_job
from servers import Unlatch
from shop import shop
from workloads import TINY, WORKLOADS

TRANSACTIONS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unlatch", type=Path, required=True, help="the instrumented binary")
    with Unlatch(parser.parse_args().unlatch, {"shared_buffers": "1GB", "ssl": "on"}) as server:
        load(server, shop("10k"))
        for shape in [*shapes.reads("10k"), *shapes.writes("10k")]:
            drive(server, replace(shape, clients=4), transactions=TRANSACTIONS)
        for job in jobs.jobs("10k"):
            time_job(server, job)
            server.script(job.same_answer)
        load(server, TINY)
        for work in WORKLOADS:
            if work.name in ("select", "select-simple", "tpcb"):
                drive(server, replace(work, clients=8), transactions=100 * TRANSACTIONS)


if __name__ == "__main__":
    main()
