"""Times qualitykit beside its peers, and writes the tables of docs/speed.md. Needs Linux, the bench extra and R."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter

from timing import charts, commands, failures, monitors, page, panels, patterns, regression  # noqa: F401
from timing.harness import JOBS, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these rows: {', '.join(JOBS)}")
    parser.add_argument("--smallest", action="store_true", help="try the smallest sizes, and write nothing")
    given, failed = parser.parse_args(), []
    if unknown := set(given.names) - set(JOBS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(JOBS)}")
    for name in given.names or JOBS:
        start, run = perf_counter(), panels.in_a_kernel if name == "panels" else measure
        # A process each: the first call is really the first, and no job inherits another's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            outcome = process.submit(run, name, given.smallest)
        if outcome.exception():
            sys.excepthook(None, outcome.exception(), None)
            failed.append(name)
            continue
        tables = page.tables(name, *outcome.result())
        print(*(line for lines in tables.values() for line in lines), sep="\n")
        print(f"{name} took {perf_counter() - start:.0f} s", flush=True)
        if not given.smallest:
            page.update(name, tables)
    return f"These failed, and keep their old rows: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
