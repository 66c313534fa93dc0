"""Run `playproof analyze` and read its report."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from conformance import Json

TIMEOUT_SECONDS = 120


class NoReport(Exception):
    """The analyzer crashed, hung, or printed something other than a report."""


def analyze(binary: Path, folder: Path, args: Sequence[str]) -> Json:
    command = [str(binary), "analyze", "--format", "json", "--show", "all", *args]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise NoReport(f"no answer in {TIMEOUT_SECONDS} seconds") from None
    try:
        report: Json = json.loads(done.stdout)
    except ValueError:
        raise NoReport(f"exit {done.returncode}: {' '.join(done.stderr.split())[:300]}") from None
    return report


def alarms(report: Json) -> list[Json]:
    return [finding for finding in report["findings"] if finding["severity"] in ("error", "warning")]


def extent(read: Json, text: str) -> slice:
    """Where a read lies in the text of its file."""
    lines = text.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(len(earlier) + 1 for earlier in lines[: line - 1]) + column - 1

    return slice(offset(read["line"], read["column"]), offset(read["end_line"], read["end_column"]))
