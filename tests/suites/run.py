"""Run drivers' own test suites on both servers, and compare what passes."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import pgx
from servers import PASSWORD, Postgres, Server, Unlatch

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / ".tools/suites"
SETTINGS = {"fsync": "off", "shared_buffers": "128MB"}
REQUIRED_SHARE = 0.95

# For each test that was not skipped: why it failed, or nothing.
type Outcomes = dict[str, str]


@dataclass
class Run:
    """One suite on one server."""

    server: Server
    log: Path
    only: list[str]  # the tests to run; all of them if empty

    def command(self, directory: Path, *words: str) -> None:
        with self.log.open("w") as log:
            subprocess.run(words, cwd=directory, env=self.server.env, stdout=log, stderr=log)

    def pytest(self, directory: Path, tests: str, *options: str) -> Outcomes:
        report = self.log.with_suffix(".xml")
        report.unlink(missing_ok=True)
        # Whole classes, because a test's name may hold parameters that -k cannot spell.
        classes = {name.partition("::")[0].rpartition(".")[2] for name in self.only}
        # -P keeps the unbuilt sources in the directory from hiding the installed package.
        pytest = [sys.executable, "-P", "-m", "pytest", "--maxfail=0", f"--junitxml={report}"]
        self.command(directory, *pytest, tests, "-k", " or ".join(classes), *options)
        outcomes = {}
        for case in ElementTree.parse(report).iter("testcase"):
            if case.find("skipped") is None:
                faults = [*case.iter("failure"), *case.iter("error")]
                # SQLAlchemy adds the server's version to the name of a class.
                owner = re.sub(r"_postgresql\+.*", "", case.get("classname", ""))
                name = f"{owner}::{case.get('name')}"
                outcomes[name] = "\n".join(fault.get("message") or "failed" for fault in faults)
        return outcomes


def source_package(name: str) -> Path:
    """The unpacked source package of the installed version."""
    directory = SOURCES / f"{name}-{version(name)}"
    if not directory.exists():
        pip = [str(ROOT / ".tools/python/bin/python"), "-m", "pip", "download", "--quiet"]
        options = ["--no-deps", "--no-binary", name, "--dest", str(SOURCES)]
        subprocess.run([*pip, *options, f"{name}=={version(name)}"], check=True)
        with tarfile.open(f"{directory}.tar.gz") as archive:
            archive.extractall(SOURCES, filter="data")
    return directory


def asyncpg(run: Run) -> Outcomes:
    # These use no server, or start a PostgreSQL of their own.
    classes = ["TestConnectParams", "TestConnectionCleanup", "TestConnectionAttributes"]
    files = ["_sourcecode", "scram", "subinterpreters", "test", "types"]
    return run.pytest(
        source_package("asyncpg"),
        "tests",
        "--import-mode=importlib",
        "--timeout=20",
        *(f"--deselect=tests/test_connect.py::{name}::" for name in classes),
        *(f"--ignore=tests/test_{name}.py" for name in files),
    )


def sqlalchemy(run: Run) -> Outcomes:
    run.server.sql("CREATE SCHEMA test_schema; CREATE SCHEMA test_schema_2")
    url = f"postgresql+psycopg://postgres:{PASSWORD}@127.0.0.1:{run.server.port}/postgres"
    return run.pytest(source_package("sqlalchemy"), "test/dialect/test_suite.py", f"--dburi={url}")


SUITES: dict[str, Callable[[Run], Outcomes]] = {
    "asyncpg": asyncpg,
    "pgx": lambda run: pgx.outcomes(run.server, run.log, run.only),
    "sqlalchemy": sqlalchemy,
}


def compare(suite: str, binary: Path, out: Path, failed_only: bool) -> bool:
    """Print what fails on Unlatch alone, and say whether enough passes."""

    def kept(name: str) -> Outcomes:
        path = out / f"{suite}-{name}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def run_on(server: Server, earlier: Outcomes, only: list[str]) -> Outcomes:
        log = out / f"{suite}-{server.name}.log"
        with server:
            outcomes = earlier | SUITES[suite](Run(server, log, only))
        log.with_suffix(".json").write_text(json.dumps(outcomes, indent=0))
        return outcomes

    def failures(outcomes: Outcomes) -> list[str]:
        return [test for test in wanted if outcomes.get(test) != ""]

    theirs = kept(Postgres.name) or run_on(Postgres(SETTINGS), {}, [])
    wanted = [test for test, fault in theirs.items() if not fault]
    earlier = kept(Unlatch.name) if failed_only else {}
    ours = run_on(Unlatch(binary, SETTINGS), earlier, failures(earlier) if earlier else [])
    for test in failures(ours):
        print(f"{test}: {ours.get(test, 'skipped').splitlines()[0][:200]}")
    passed = len(wanted) - len(failures(ours))
    print(
        f"{suite}: {passed} of the {len(wanted)} that PostgreSQL passes, {passed / len(wanted):.1%}"
    )
    return passed >= REQUIRED_SHARE * len(wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="all of them by default")
    parser.add_argument("--unlatch", type=Path, required=True, help="the server's program")
    parser.add_argument("--out", type=Path, required=True, help="keeps logs and outcomes")
    parser.add_argument("--failed", action="store_true", help="rerun only what failed last time")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    verdicts = [
        compare(suite, options.unlatch, options.out.resolve(), options.failed)
        for suite in options.suites or SUITES
    ]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
