"""Writes a run's main rows into the performance page, and its chart beside the page."""

import argparse
import sys
import textwrap
from pathlib import Path

from chart import chart
from model import Row, Sample, Unit
from results import Results, typical
from verdict import quantity, verdicts
from workloads import WORKLOADS

BEGIN = "<!-- From here to the next comment is written by `make bench-report`. -->"
END = "<!-- End of the generated part. -->"
ROWS = [row for workload in WORKLOADS for row in workload.rows]


def table(heading: list[str], lines: list[list[str]]) -> str:
    """Markdown, padded so that it reads as well in a terminal."""
    widths = [max(map(len, column)) for column in zip(heading, *lines)]
    rule = ["-" * width for width in widths]
    return "".join(
        f"| {' | '.join(cell.ljust(width) for cell, width in zip(line, widths))} |\n"
        for line in (heading, rule, *lines)
    )


def describe(samples: list[Sample], unit: Unit) -> list[str]:
    middle = typical(samples)
    values = sorted(sample.value for sample in samples)
    spread = f"{quantity(values[0], unit)} to {quantity(values[-1], unit)}"
    return [
        quantity(middle.value, unit),
        f"{spread} ({len(values)})" if len(values) > 1 else "one round",
        "" if middle.cpu_ns is None else quantity(middle.cpu_ns, Unit.NANOSECONDS),
        *("" if busy is None else f"{busy:.0%}" for busy in (middle.server_busy, middle.load_busy)),
    ]


def figures_table(rows: list[Row], results: Results) -> str:
    lines = [
        ["" if index else row.title, system, *describe(samples, row.unit)]
        for row in rows
        for index, (system, samples) in enumerate(results.of(row).items())
    ]
    costs = ["CPU/message", "server busy", "generator busy"]
    return table(["workload", "system", "median", "spread (rounds)", *costs], lines)


def targets_table(rows: list[Row], results: Results) -> str:
    lines = [
        [v.row.title, v.against, v.found, v.wanted, "met" if v.met else "**missed**"]
        for v in verdicts(rows, results)
    ]
    return table(["workload", "against", "mqd", "target", "result"], lines)


def page_table(rows: list[Row], results: Results) -> str:
    lines = []
    for row in rows:
        for v in list(verdicts([row], results))[:1]:
            samples = results.of(row)["mqd"]
            own = quantity(typical(samples).value, row.unit)
            other = "" if v.theirs is None else f"{quantity(v.theirs, row.unit)}: {v.against}"
            target = v.wanted + ("" if v.met else ", **missed**")
            lines.append([row.title, own, other, other and v.found, target, str(len(samples))])
    return table(["workload", "mqd", "compared with", "ratio", "target", "rounds"], lines)


def other_targets(results: Results) -> str:
    """Names every miss that the page's table does not show."""
    rest = [v for row in ROWS for v in list(verdicts([row], results))[row.page:]]
    misses = [f"{v.row.title} ({v.found}, not {v.wanted})" for v in rest if not v.met]
    text = f"Of the benchmark's {len(rest)} other targets, {len(rest) - len(misses)} were met."
    if misses:
        text += f" Missed: {'; '.join(misses)}."
    if results.failures:
        text += f" These trials failed: {'; '.join(results.failures)}."
    return text


def publish(results: Results, page: Path) -> None:
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        sys.exit(f"{page}: it needs the lines {BEGIN} and {END}")
    picture = page.with_suffix(".svg")
    rows = [row for row in ROWS if row.page]
    parts = [
        textwrap.fill(results.setting, 100, break_on_hyphens=False) + "\n",
        f"![Bar charts of the figures below]({picture.name})\n",
        page_table(rows, results),
        textwrap.fill(other_targets(results), 100, break_on_hyphens=False) + "\n",
    ]
    picture.write_text(chart(rows, results))
    page.write_text("\n".join([before + BEGIN + "\n", *parts, END + after]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("--partial", action="store_true", help="accept an incomplete run")
    args = parser.parse_args()
    try:
        results = Results.load(args.results)
    except FileNotFoundError:
        sys.exit(f"{args.results}: no such file; `make bench` writes it")
    if (results.failures or not results.complete) and not args.partial:
        sys.exit(f"{args.results}: that run was narrowed, scaled, wrapped, cut short or failed")
    publish(results, args.page)


if __name__ == "__main__":
    main()
