"""Holds a report against what Ansible did.

A proof covers a run up to its first failure, so each world is judged at its first failing task only. A failure that
the playbook expects (a probe, a rescued `fail`) does not count as one, unless it is for lack of a name, key or index.

An error that lies after a real failure cannot be hit. Findings come in the order of the run, so an error is judged
only if every world either never fails, or first fails at a task whose finding comes after the error.
"""

import re
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from analysis import NoReport, alarms, analyze, extent
from conformance import Json, brief, failures
from difftest.project import Project, Recording, World

MISSING = re.compile(
    r"'(\w+)' is undefined|has no (?:attribute|element) '?(-?\w+)|No variable (?:found with this name:|named) '?(\w+)"
)


class Kind(Enum):
    FALSE_PROOF = "failure at a proven read"
    FALSE_ERROR = "error that Ansible does not hit"
    FALSE_CERTAINTY = "first finding called certain, which a world gets past"
    NO_REPORT = "no report"
    UNREPORTED = "failure at an unproven read, with no finding at its task"
    UNKNOWN = "failure at an unknown read"
    UNHIT_WARNING = "warning that no world hits"
    WRONG_HOSTS = "finding for other hosts"
    FORESTALLED = "first finding called certain, before which a world fails"
    OTHER_FAILURE = "unreported failure of another kind"


DISAGREEMENTS = (Kind.FALSE_PROOF, Kind.FALSE_ERROR, Kind.FALSE_CERTAINTY, Kind.NO_REPORT)


@dataclass(frozen=True)
class Difference:
    kind: Kind
    task: str
    name: str
    """The missing name, key or index, by which a shrunk project is known to show the same difference."""
    message: str


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]
    opens_with_certainty: bool


@dataclass(frozen=True)
class Failure:
    task: str
    """Empty if the run stopped outside any task."""
    host: str
    message: str

    @property
    def missing(self) -> str:
        match = MISSING.search(self.message)
        return match[match.lastindex or 0] if match else ""


def report_on(project: Project, version: str, binary: Path) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        project.case("", version).unpack(Path(scratch))
        return analyze(binary, Path(scratch), ["--ansible-version", version, *project.args])


def check(recording: Recording, binary: Path) -> Comparison:
    try:
        report = report_on(recording.project, recording.version, binary)
    except NoReport as error:
        return Comparison([Difference(Kind.NO_REPORT, "", "", str(error))], False)
    return Comparison(compare(recording, report), first_certain(report) is not None)


def compare(recording: Recording, report: Json) -> list[Difference]:
    texts, findings = recording.project.texts(), report["findings"]
    differences, judged = [], len(findings)
    for world in recording.worlds:
        if failure := first_failure(world):
            explaining = [finding for finding in findings if explains(finding, failure, world)]
            judged = min(judged, findings.index(explaining[0]) if explaining else 0)
            if not explaining:
                differences.append(unexplained(failure, report, texts))
            elif failure.host and not any(failure.host in finding["hosts"] for finding in explaining):
                differences.append(
                    Difference(Kind.WRONG_HOSTS, failure.task, failure.missing, f"misses {failure.host}")
                )

    rows = [row for world in recording.worlds for row in world.rows]
    hit = {row["task"] for row in rows if row["status"] in ("failed", "ignored")}
    for finding in alarms({"findings": findings[:judged]}):
        if task_of(finding) not in hit:
            kind = Kind.FALSE_ERROR if finding["severity"] == "error" else Kind.UNHIT_WARNING
            differences.append(Difference(kind, task_of(finding), finding["variable"] or "", finding["message"]))
    for finding in findings:
        if finding["severity"] == "error" and task_of(finding) in hit:
            for host in finding["hosts"]:
                statuses = {
                    row["status"] for row in rows if (row.get("task"), row.get("host")) == (task_of(finding), host)
                }
                if statuses and statuses <= {"ok", "skipped"}:
                    name = finding["variable"] or ""
                    differences.append(Difference(Kind.WRONG_HOSTS, task_of(finding), name, f"{host} does not fail"))
    if first := first_certain(report):
        for world in recording.worlds:
            if not hits(world, first):
                kind = Kind.FORESTALLED if fails_before(world, first, recording.worlds) else Kind.FALSE_CERTAINTY
                differences.append(Difference(kind, task_of(first), first["variable"] or "", first["message"]))
    return list(dict.fromkeys(differences))


def first_certain(report: Json) -> Json | None:
    """The finding at which the report says that the run stops, whatever the flags."""
    return next((first for first in alarms(report)[:1] if first.get("certain")), None)


def hits(world: World, finding: Json) -> bool:
    """A run that aborts does so at its last task, or at one that it never starts."""
    failed = {row["task"] for row in world.rows if row["status"] in ("failed", "ignored")}
    task, started = task_of(finding), tasks_in(world)
    return task in failed or (bool(world.abort) and (task not in started or task == started[-1]))


def fails_before(world: World, finding: Json, worlds: list[World]) -> bool:
    """Whether the world fails, and no world shows the task of that failure to come after the finding's."""
    failure, task = first_failure(world), task_of(finding)
    orders = [order for order in map(tasks_in, worlds) if failure and task in order and failure.task in order]
    return failure is not None and all(order.index(failure.task) < order.index(task) for order in orders)


def tasks_in(world: World) -> list[str]:
    return [row["task"] for row in world.rows if "task" in row]


def first_failure(world: World) -> Failure | None:
    fatal, _ = failures(world.rows)
    for row in world.rows:
        if row["status"] in ("failed", "ignored", "item failed"):
            failure = Failure(row["task"], row["host"], str(row["message"]))
            if failure.missing or (failure.task, failure.host) in fatal:
                return failure
    return Failure("", "", world.abort) if world.abort else None


def explains(finding: Json, failure: Failure, world: World) -> bool:
    """A note is enough for a failure that the playbook ignores or rescues."""
    if finding["severity"] == "note" and (not failure.task or (failure.task, failure.host) in failures(world.rows)[0]):
        return False
    return not failure.task or task_of(finding) == failure.task


def unexplained(failure: Failure, report: Json, texts: dict[str, str]) -> Difference:
    """The read at fault may be in a template or in a variable's value, where only the missing name leads to it."""
    path, _, line = failure.task.partition(":")
    lines = task_lines(texts[path], int(line)) if path in texts else range(0)
    verdicts = {
        read["verdict"]
        for read in report["reads"]
        if (read["file"] == path and read["line"] in lines) or mentions(read, failure.missing, texts)
    }
    if not failure.missing:
        kind = Kind.OTHER_FAILURE
    elif verdicts <= {"proven"}:
        kind = Kind.FALSE_PROOF
    else:
        kind = Kind.UNKNOWN if "unknown" in verdicts else Kind.UNREPORTED
    return Difference(kind, failure.task, failure.missing, brief(failure.message))


def mentions(read: Json, name: str, texts: dict[str, str]) -> bool:
    """The place of a `lookup('vars', ...)` leaves out the keys that are read of it."""
    text = texts.get(read["file"], "")
    place = extent(read, text)
    keys = re.match(r"(\.\w+|\[[^]]*\])*", text[place.stop :])
    return name in re.findall(r"-?\w+", text[place] + (keys[0] if keys else ""))


def task_lines(text: str, first: int) -> range:
    """A task goes on as long as the lines are indented further than its dash."""
    indents = [len(line) - len(line.lstrip()) for line in text.splitlines()] + [0]
    return range(first, next(n for n in range(first, len(indents)) if indents[n] <= indents[first - 1]) + 1)


def task_of(finding: Json) -> str:
    place = finding["task"] or finding
    return f"{place['file']}:{place['line']}"
