"""Hold playproof's verdicts against Ansible's answers."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from analysis import alarms, analyze
from conformance import Json

from .record import Answer, playbook
from .rows import Row, as_template, is_template

# The order of a set, and of a result's keys, is not promised. playproof states that it assumes one.
UNORDERED = re.compile(r"\| (union|intersect|difference|symmetric_difference)|\bran\b(?!\.std)")


class Difference(Enum):
    FALSE_ALARM = "false alarm"
    WRONG_PROOF = "failure at a proven read"
    WRONG_FACT = "proven fact whose template fails"
    WRONG_VALUE = "value taken to be impossible"
    MISSED_TYPE = "unreported type fault on known values"
    UNKNOWN = "failure at an unknown read"
    OTHER = "unreported failure of another kind"

    @property
    def is_disagreement(self) -> bool:
        return self not in (Difference.UNKNOWN, Difference.OTHER)


@dataclass
class Verdict:
    """What playproof says of one task."""

    severities: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)


class Play:
    def __init__(self) -> None:
        self.tasks: list[Json] = []

    def add(self, row: Row, *tasks: Json) -> int:
        """Adds tasks that share nothing with earlier ones, and gives the position of the last."""
        if row.is_run_time:
            self.tasks.append({"command": "probe", "register": "ran"})
        self.tasks += tasks
        return len(self.tasks) - 1

    def unshared(self, expression: str) -> str:
        """A second read of one missing name would be a note."""
        return expression.replace("missing", f"missing_{len(self.tasks)}")

    def output(self, row: Row, expression: str) -> int:
        return self.add(row, {"debug": {"msg": as_template(self.unshared(expression))}})

    def read_after_ignoring(self, row: Row) -> int:
        name = f"fact_{len(self.tasks)}"
        setter = {"set_fact": {name: as_template(self.unshared(row.expression))}, "ignore_errors": True}
        return self.add(row, setter, {"debug": {"msg": "{{ " + name + " }}"}})

    def read_if_equal(self, row: Row, literal: str) -> int:
        """Only a read that is reached is counted."""
        message = "{{ text if (" + self.unshared(row.expression) + f") == {literal} else 0 " + "}}"
        return self.add(row, {"debug": {"msg": message}})

    def verdicts(self, binary: Path, version: str) -> dict[int, Verdict]:
        text = playbook(self.tasks)
        lines = text.splitlines()
        first = len(lines) - len(self.tasks) + 1
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "site.yml").write_text(text)
            report = analyze(binary, Path(folder), ["--ansible-version", version, "-i", "one,", "site.yml"])
        verdicts: dict[int, Verdict] = defaultdict(Verdict)
        for finding in alarms(report):
            verdicts[(finding["task"] or finding)["line"] - first].severities.add(finding["severity"])
        for read in report["reads"]:
            is_probe = lines[read["line"] - 1].startswith("text if (", read["column"] - 1)
            verdicts[read["line"] - first].reads.add("probe" if is_probe else read["verdict"])
        return verdicts


def compare(
    rows: Sequence[Row], answers: dict[str, list[Answer]], binary: Path, version: str
) -> Iterator[tuple[Difference, Row, str]]:
    """Each difference, with its row and what Ansible did."""
    play = Play()
    outputs, facts, values = [], [], []
    for row in rows:
        worlds = answers[row.expression]
        outcomes = {answer["outcome"] for answer in worlds}
        outputs.append((row, "", outcomes, play.output(row, row.expression)))
        if outcomes != {"ok"}:
            facts.append((row, outcomes, play.read_after_ignoring(row)))
        if outcomes != {"ok"} and not is_template(row.expression):
            guarded = {answer.get("guarded", "ok") for answer in worlds}
            outputs.append((row, "under default, ", guarded, play.output(row, f"({row.expression}) | default('none')")))
        if not UNORDERED.search(row.expression):
            literals = sorted({answer["value"] for answer in worlds if "value" in answer})
            values += [(row, literal, play.read_if_equal(row, literal)) for literal in literals]
    verdicts = play.verdicts(binary, version)
    for row, context, outcomes, task in outputs:
        if difference := output_difference(row, outcomes, verdicts[task]):
            yield difference, row, context + " or ".join(sorted(outcomes))
    for row, outcomes, task in facts:
        if verdicts[task].reads == {"proven"}:
            yield Difference.WRONG_FACT, row, " or ".join(sorted(outcomes))
    for row, literal, task in values:
        if "probe" not in verdicts[task].reads:
            yield Difference.WRONG_VALUE, row, literal


def output_difference(row: Row, outcomes: set[str], verdict: Verdict) -> Difference | None:
    if verdict.severities:
        is_false = outcomes == {"ok"} or ("ok" in outcomes and "error" in verdict.severities)
        return Difference.FALSE_ALARM if is_false else None
    if outcomes == {"ok"}:
        return None
    if not verdict.reads <= {"proven"}:
        return Difference.UNKNOWN
    if "undefined" in outcomes:
        return Difference.WRONG_PROOF
    return Difference.MISSED_TYPE if outcomes == {"type"} and not row.is_run_time else Difference.OTHER
