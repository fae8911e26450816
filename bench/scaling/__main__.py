"""Measure scaling, keep the figures as JSON, and draw the tables and plots of docs/scaling.md."""

import argparse
import json
import os
import platform
from pathlib import Path

import psutil

from bench.scaling import page
from bench.scaling.sections import SECTIONS, Bench

DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scaling", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"{', '.join(SECTIONS)} (default: all), or 'page' only to redraw",
    )
    parser.add_argument("--folder", type=Path, default=Path("bench-data"), help="for the tables")
    parser.add_argument("--docs", type=Path, default=DOCS, help="holds scaling.md and scaling.json")
    parser.add_argument("--shrink", type=int, default=1, help="divide sizes, and save nothing")
    options = parser.parse_args()
    if set(options.sections) - {*SECTIONS, "page"}:
        parser.error(f"choose sections from {', '.join(SECTIONS)}")
    saved = options.docs / "scaling.json"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    machine = (
        f"{os.cpu_count()} {platform.machine()} cores with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )
    keeps = options.shrink == 1 or options.docs != DOCS
    for name in (name for name in options.sections or SECTIONS if name != "page"):
        results[name] = {"machine": machine, "records": []}
        for record in SECTIONS[name](Bench(options.folder.resolve(), options.shrink)):
            print(name, json.dumps(record), flush=True)
            results[name]["records"].append(record)
        if keeps:
            saved.write_text(json.dumps(results, indent=1) + "\n")
    if keeps:
        page.update(options.docs / "scaling.md", results)


if __name__ == "__main__":
    main()
