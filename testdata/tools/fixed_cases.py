#!/usr/bin/env python3
"""Checks `check --fix` on conformance cases: 2.21 then runs the same tasks, with the same arguments, as 2.16 did.

A case counts if `--fix` changes it, with the first of its command lines that does. It is run with all its flags unset
and with all set, where 2.16 gets through it. What is left unfixed may fail on 2.21, if playproof reports it.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from conformance import FILE_MARK, Case, Json, play


def fix(case: Case, args: str, binary: Path) -> tuple[Case, set[str]]:
    """The case after `--fix`, and the tasks that still have an error or a warning."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        case.unpack(root)
        command = [str(binary), "check", "--fix", "--ansible-version", "2.21", "--format", "json", *shlex.split(args)]
        done = subprocess.run(command, cwd=root, env={"HOME": scratch}, capture_output=True, text=True)
        names = FILE_MARK.findall(case.body)
        body = "".join(f"-- {name} --\n{(root / name).read_text()}" for name in names)
    findings = json.loads(done.stdout or "{}").get("findings", [])
    tasks = (it["task"] for it in findings if it["task"] and it["severity"] != "note")
    return Case(case.path, case.header, body), {f"{task['file']}:{task['line']}" for task in tasks}


def steps(rows: list[Json]) -> list[str]:
    """What each host did, in order. Gathering is left out: its place and its arguments differ between versions."""
    written = [row for row in rows if "task" in row and not row.get("action", "").endswith("gather_facts")]
    written.sort(key=lambda row: row["host"])
    return [json.dumps([row["host"], row["task"], row["status"], arguments(row)], sort_keys=True) for row in written]


def arguments(row: Json) -> Json:
    """Those of a task that ran, without the ones that Ansible adds, such as its version."""
    given = row.get("arguments", {}) if row["status"] == "ok" else {}
    return {name: value for name, value in given.items() if not name.startswith("_ansible_")}


def compare(case: Case, fixed: Case, args: str, reported: set[str], ansible: Path, raised: list[str]) -> str:
    before, abort = play(case, args, ansible / "2.16", raised)
    if abort or any(row["status"] == "failed" for row in before):
        return "fails on 2.16"
    after, _ = play(fixed, args, ansible / "2.21", raised)
    if steps(before) == steps(after):
        return "same"
    if any(row["status"] in ("failed", "ignored") and row["task"] in reported for row in after):
        return "left and reported"
    print(f"{case.path}: {args}: with {raised}", *sorted(set(steps(before)) ^ set(steps(after)))[:4], sep="\n  ")
    return "differences"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ansible", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--binary", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    options = parser.parse_args()
    counts = Counter[str]()
    for path in (file for given in options.cases for file in (sorted(given.rglob("*.txt")) or [given])):
        case = Case.read(path)
        # Beside `--fix`, `--diff` asks for a preview.
        for args in (args for args, _ in case.runs() if not re.search(r"--diff\b", args)):
            fixed, reported = fix(case, args, options.binary)
            if fixed.body == case.body:
                continue
            counts["cases fixed"] += 1
            if fix(fixed, args, options.binary)[0].body != fixed.body:
                counts["differences"] += 1
                print(f"{path}: {args}: a second --fix changes it")
            for raised in [[], flags] if (flags := case.words("flags")) else [[]]:
                counts[compare(case, fixed, args, reported, options.ansible, raised)] += 1
            break
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
    return 1 if counts["differences"] else 0


if __name__ == "__main__":
    sys.exit(main())
