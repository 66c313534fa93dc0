#!/usr/bin/env python3
"""Record what ansible-playbook does with each case, or score playproof against that record.

    conformance.py record --ansible DIR CASE...    DIR/<version>/bin/ansible-playbook for each version
    conformance.py score --binary PLAYPROOF CASE...
    conformance.py unpack --into DIR CASE

A CASE is a case file or a folder of them. ../conformance/README.md describes the format.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TaskOnHost = tuple[str, str]
Start = Callable[[Path, list[str], Path, dict[str, str], int], tuple[int, str]]

DEFAULT_VERSIONS = ["2.21", "2.16"]
FILE_MARK = re.compile(r"^-- (\S+) --\n", re.M)
DELIBERATE = {"assert", "fail", "ansible.builtin.assert", "ansible.builtin.fail"}
SEVERITIES = {"always": ["error"], "sometimes": ["warning"], "fails": ["error", "warning"]}


@dataclass
class Case:
    path: Path
    header: list[str]
    body: str

    @classmethod
    def read(cls, path: Path) -> "Case":
        text = path.read_text()
        mark = FILE_MARK.search(text)
        if mark is None:
            sys.exit(f"{path}: not a case: it has no `-- path --` line")
        return cls(path, text[: mark.start()].splitlines(), text[mark.start() :])

    def words(self, key: str) -> list[str]:
        return [word for line in self.header if line.startswith(key + ":") for word in line.split()[1:]]

    def runs(self) -> list[tuple[str, dict[str, list[list[str]]]]]:
        """Each command line with its recorded verdicts, by Ansible version."""
        runs: list[tuple[str, dict[str, list[list[str]]]]] = []
        for line in self.header:
            if line.startswith("run:"):
                runs.append((line[4:].strip(), defaultdict(list)))
            elif runs and line.startswith("  "):
                version, *verdict = line.split(" | ")[0].split()
                runs[-1][1][version].append(verdict)
        return runs

    def unpack(self, root: Path) -> None:
        parts = FILE_MARK.split(self.body)[1:]
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)


def environment(venv: Path, home: str) -> dict[str, str]:
    return {
        "PATH": os.environ["PATH"],
        "HOME": home,
        "LC_ALL": "C.UTF-8",
        "PYTHONWARNINGS": "ignore",
        "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).resolve().parent / "callback"),
        "ANSIBLE_STDOUT_CALLBACK": "outcomes",
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_PYTHON_INTERPRETER": str(venv / "bin/python"),
        "ANSIBLE_DEPRECATION_WARNINGS": "0",
    }


def spawn(venv: Path, args: list[str], cwd: Path, env: dict[str, str], seconds: int) -> tuple[int, str]:
    """Run `ansible-playbook`. Returns its exit status and its standard error."""
    command = [str(venv / "bin/ansible-playbook"), *args]
    done = subprocess.run(
        command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds
    )
    return done.returncode, done.stderr


def play(
    case: Case, args: str, venv: Path, raised: list[str], seconds: int = 180, start: Start = spawn
) -> tuple[list[Json], str]:
    """Run one world for real, on the local connection. Returns the outcomes and any abort message."""
    with tempfile.TemporaryDirectory() as scratch:
        root, log = Path(scratch).resolve() / "case", Path(scratch) / "outcomes"
        case.unpack(root)
        log.touch()
        env = {**environment(venv, scratch), "OUTCOMES": str(log), **dict.fromkeys(raised, "1")}
        status, errors = start(venv, ["-c", "local", *shlex.split(args)], root, env, seconds)
        logged, said = (
            text.replace(f"{root}/", "").replace(str(root), ".").replace(scratch, "~").replace(str(venv), "VENV")
            for text in (log.read_text(), errors)
        )
        rows = [json.loads(line) for line in logged.splitlines()]
    explained = any(row["status"] == "failed" for row in rows) and rows[-1]["status"] == "end"
    if status == 0 or explained:
        return rows, ""
    return rows, said[max(said.find("ERROR"), 0) :] or f"exit {status}"


def brief(message: object) -> str:
    text = " ".join(str(message).split("The error appears to be")[0].split())
    return text if len(text) <= 150 else "..." + text[-147:]


def failures(rows: list[Json]) -> tuple[dict[TaskOnHost, Json], dict[TaskOnHost, Json]]:
    """One world's failures by (task, host): those that stopped their host, and the ignored or rescued rest."""
    lost = rows[-1]["failed"] if rows and rows[-1]["status"] == "end" else []
    reasons = {(row["task"], row["host"]): row["message"] for row in reversed(rows) if row["status"] == "item failed"}
    last = {row["host"]: row for row in rows if row["status"] == "failed"}
    fatal: dict[TaskOnHost, Json] = {}
    survived: dict[TaskOnHost, Json] = {}
    for row in rows:
        if row["status"] in ("failed", "ignored"):
            key = row["task"], row["host"]
            stopped = row["host"] in lost and row is last.get(row["host"])
            (fatal if stopped else survived)[key] = {**row, "message": reasons.get(key) or row["message"]}
    return fatal, survived


def verdicts(case: Case, args: str, venv: Path) -> list[str]:
    flags = case.words("flags")
    seen: dict[TaskOnHost, set[str]] = defaultdict(set)
    failed: dict[TaskOnHost, Json] = {}
    handled: dict[TaskOnHost, Json] = {}
    for switches in itertools.product([False, True], repeat=len(flags)):
        rows, abort = play(case, args, venv, list(itertools.compress(flags, switches)))
        fatal, survived = failures(rows)
        implicit = [row["message"] for row in fatal.values() if row["action"].endswith("validate_argument_spec")]
        if abort or implicit:
            return ["aborts | " + " ".join((abort or implicit[0]).split())[:150]]
        failed |= fatal
        handled |= survived
        for row in rows:
            if row["status"] in ("ok", "skipped") and (row["task"], row["host"]) not in fatal | survived:
                seen[row["task"], row["host"]].add(row["status"])
    grouped = defaultdict(list)
    for key, row in sorted((handled | failed).items()):
        message = str(row["message"])
        deliberate = row["action"] in DELIBERATE and not re.search("is undefined|has no attribute", message)
        if key not in failed or (deliberate and flags):
            kind = "handled"
        elif "ok" in seen[key]:
            kind = "sometimes"
        elif "skipped" in seen[key] and re.search("conditional|'when'", message):
            kind = "fails"
        else:
            kind = "always"
        grouped[kind, key[0]].append(row)
    return [
        f"{kind} {task} {','.join(row['host'] for row in rows)} | {brief(rows[0]['message'])}"
        for (kind, task), rows in grouped.items()
    ] or ["clean"]


def record(case: Case, ansible: Path) -> None:
    header, past_first_run = [], False
    for line in case.header:
        if past_first_run and line.startswith("  "):
            continue
        header.append(line)
        if line.startswith("run:"):
            past_first_run = True
            for version in case.words("ansible") or DEFAULT_VERSIONS:
                header += [f"  {version} {verdict}" for verdict in verdicts(case, line[4:], ansible / version)]
    case.path.write_text("\n".join(header) + "\n" + case.body)
    print(case.path, *(line for line in header if line.startswith(("run:", "  "))), sep="\n", flush=True)


def judge(findings: list[Json], expected: list[list[str]], either: bool) -> list[tuple[str, str]]:
    """Compare one run's findings with its record. Returns (kind of fault, where) pairs."""
    said = {}
    for finding in sorted(findings, key=lambda f: f["severity"] == "error"):
        if finding["severity"] in ("error", "warning"):
            task = finding.get("task") or finding
            for host in finding["hosts"] or ["*"]:
                said[f"{task['file']}:{task['line']}", host] = finding["severity"]
    if expected == [["aborts"]]:
        return [] if said else [("missed", "the run aborts")]
    faults = []
    for kind, task, hosts in (verdict for verdict in expected if verdict != ["clean"]):
        for host in hosts.split(","):
            severity = said.pop((task, host), None)
            if kind == "handled":
                continue
            if severity is None:
                faults.append(("missed", f"{task} on {host}"))
            elif severity not in SEVERITIES["fails" if either else kind]:
                faults.append(("severity", f"{task} on {host} fails {kind}, reported as {severity}"))
    return faults + [("false alarm", f"{task} on {host}") for task, host in said]


def excused(case: Case, report: Json) -> bool:
    """Whether the read that the case's `unproven` line names is listed, and not called proven."""
    listed = {f"{read['file']}:{read['line']}" for read in report["reads"] if read["verdict"] != "proven"}
    return not listed.isdisjoint(case.words("unproven"))


def statuses(report: Json) -> tuple[int, ...]:
    """The exit statuses that fit a report."""
    if any(finding["severity"] == "error" for finding in report["findings"]):
        return 1, 2
    return (0,) if any(run["tasks"] for run in report["runs"]) else (0, 2)


def score(case: Case, binary: Path, reads: Counter[str]) -> list[tuple[str, str]]:
    """Run the analyzer on each recorded command line, adding its counts of reads to `reads`."""
    faults = []
    with tempfile.TemporaryDirectory() as scratch:
        case.unpack(Path(scratch))
        for args, record_by_version in case.runs():
            if not record_by_version:
                faults.append(("unrecorded", args))
            for version, expected in record_by_version.items():
                own = ["--format", "json", "--show", "all", "--ansible-version", version]
                command = [str(binary), "analyze", *own, *shlex.split(args)]
                try:
                    done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, timeout=20)
                    report = json.loads(done.stdout)
                    reads.update({} if case.words("unproven") else report["summary"]["reads"])
                    found = judge(report["findings"], expected, case.words("severity") == ["either"])
                    if excused(case, report):
                        found = [fault for fault in found if fault[0] not in ("missed", "severity")]
                    if done.returncode not in statuses(report):
                        found.append(("exit status", str(done.returncode)))
                except (subprocess.TimeoutExpired, ValueError, KeyError) as error:
                    found = [("no report", repr(error))]
                faults += [(kind, f"{where} ({version}: {args})") for kind, where in found]
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["record", "score", "unpack"])
    parser.add_argument("cases", nargs="+", type=Path)
    for option in ("--ansible", "--binary", "--into"):
        parser.add_argument(option, type=lambda text: Path(text).absolute())
    options = parser.parse_args()
    needed = {"record": "ansible", "score": "binary", "unpack": "into"}[options.verb]
    if getattr(options, needed) is None:
        parser.error(f"{options.verb} needs --{needed}")
    cases = [Case.read(p) for c in options.cases for p in (sorted(c.rglob("*.txt")) if c.is_dir() else [c])]
    if options.verb != "score":
        for case in cases:
            if options.verb == "record":
                record(case, options.ansible)
            else:
                case.unpack(options.into)
        return 0
    tally: Counter[str] = Counter()
    reads: Counter[str] = Counter()
    agree = 0
    for case in cases:
        faults = score(case, options.binary, reads)
        agree += not faults
        for kind in {kind for kind, _ in faults}:
            tally[kind] += 1
        for kind, where in faults:
            print(f"{case.path}: {kind}: {where}")
    decided = (reads.total() - reads["unknown"]) / max(reads.total(), 1)
    kinds = "".join(f", {kind}: {count}" for kind, count in tally.items())
    print(f"{agree}/{len(cases)} cases agree with Ansible{kinds}; {decided:.1%} of reads decided")
    return 0 if agree == len(cases) and decided >= 0.95 else 1


if __name__ == "__main__":
    sys.exit(main())
