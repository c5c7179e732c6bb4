"""Choose, compile and run the tests that ship with pgx."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import Server, pg_tool

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = [".", "pgconn", "pgtype", "pgtype/zeronull", "pgxpool", "stdlib", "tracelog"]
FUNCTION = re.compile(r"^func (\w+)[(\[].*?^}", re.DOTALL | re.MULTILINE)
USES_THE_SERVER = re.compile("PGX_TEST_DATABASE|defaultConnTestRunner")
NAMES_AN_ADDRESS = re.compile(r"host(addr)?=|postgres(ql)?://|(Host|Port)(:| =)|Lookup(Func|Host)")


def go(directory: Path, *words: str) -> str:
    return subprocess.check_output(["go", *words], cwd=directory, text=True).strip()


def tests_in(directory: Path) -> Iterator[tuple[str, str]]:
    """The name and source of each test that uses the given server, and no other address."""
    sources = "\n".join(path.read_text() for path in sorted(directory.glob("*_test.go")))
    functions = {found[1]: found[0] for found in FUNCTION.finditer(sources)}
    for name in functions:
        if name.startswith("Test") and name != "TestMain":
            reached = [name]
            for caller in reached:
                reached += set(re.findall(r"\w+", functions[caller])) & functions.keys() - {
                    *reached
                }
            source = "".join(functions[function] for function in reached)
            if USES_THE_SERVER.search(source) and not NAMES_AN_ADDRESS.search(source):
                yield name, functions[name]


def outcomes(server: Server, log: Path, only: list[str]) -> dict[str, str]:
    """Each test has a process of its own, so that a panic or a hang ends no other."""
    module = "github.com/jackc/pgx/v5"
    go(ROOT / "tests/clients/go", "mod", "download", module)
    source = Path(go(ROOT / "tests/clients/go", "list", "-m", "-f", "{{.Dir}}", module))
    programs = ROOT / ".tools/suites" / f"pgx-{source.name}"
    if not programs.exists():
        go(source, "test", "-c", "-vet=off", "-o", f"{programs}/", *(f"./{it}" for it in PACKAGES))
    server.run(pg_tool("psql"), "-Xqf", str(source / "testsetup/postgresql_setup.sql"))
    address = f"host=127.0.0.1 port={server.port} user=postgres dbname=postgres"
    env = server.env | {"PGX_TEST_DATABASE": address}

    def run(test: str) -> str:
        package, name = test.split("::")
        program = programs / f"{Path(package).name or 'pgx'}.test"
        words = [str(program), "-test.v", "-test.timeout=60s", f"-test.run=^{name}$"]
        done = subprocess.run(words, cwd=source / package, env=env, capture_output=True)
        return (done.stdout + done.stderr).decode(errors="replace")

    tests = {f"{it}::{name}": text for it in PACKAGES for name, text in tests_in(source / it)}
    chosen = [test for test in tests if not only or test in only]
    together = [test for test in chosen if "\n\tt.Parallel()" in tests[test]]
    with ThreadPoolExecutor(4) as pool:
        printed = dict(zip(together, pool.map(run, together), strict=True))
    printed |= {test: run(test) for test in chosen if test not in printed}
    log.write_text("".join(printed.values()))
    return {
        test: "" if "\nPASS\n" in text else re.sub(r"=== .*\n", "", text).replace("\n", " ")
        for test, text in printed.items()
        if "\n--- SKIP" not in text and "no tests to run" not in text
    }
