#!/usr/bin/env python3
"""Check the answers of `playproof limits` and `playproof tags`.

questions.py subsets --binary PLAYPROOF COUNT                  against `analyze`, on generated projects
questions.py confirm --binary PLAYPROOF --ansible DIR CASE...  each suggestion, on real Ansible
"""

import argparse
import itertools
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from analysis import TIMEOUT_SECONDS, alarms, analyze
from conformance import DEFAULT_VERSIONS, Case, Json, verdicts
from difftest.generate import Generator

NARROWING = ("--limit", "-l", "--tags", "-t", "--skip-tags")


def ask(binary: Path, folder: Path, command: str, args: list[str]) -> Json:
    line = [str(binary), command, "--format", "json", *args]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    answer: Json = json.loads(done.stdout or "{}")
    return answer


def without(args: list[str], flags: tuple[str, ...]) -> list[str]:
    return [arg for before, arg in itertools.pairwise(["", *args]) if arg not in flags and before not in flags]


def check_seed(seed: int, binary: Path, folder: Path) -> tuple[bool | None, list[str]]:
    """Returns `every_subset_safe`, and where `limits` disagrees with `analyze`."""
    random = Random(seed)
    web, db = ([f"{name}{n + 1}" for n in range(random.randint(1, most))] for name, most in [("web", 4), ("db", 3)])
    project = Generator(random, "2.21", {"web": web, "db": db}).project()
    project.case("", "").unpack(folder)
    args = without(project.args, ("--limit",))

    def found(limit: list[str]) -> set[tuple[str, str]]:
        def key(finding: Json) -> str:
            return json.dumps([finding[field] for field in ("rule", "file", "line", "column", "task", "variable")])

        return {(key(finding), finding["severity"]) for finding in alarms(analyze(binary, folder, args + limit))}

    known = found([])
    known |= {(key, "warning") for key, _ in known}
    subsets = (
        frozenset(hosts) for size in range(len(web + db)) for hosts in itertools.combinations(web + db, size + 1)
    )
    safe = {hosts: found(["--limit", ",".join(hosts)]) <= known for hosts in subsets}
    answer, faults = ask(binary, folder, "limits", args), []
    if answer["every_subset_safe"] not in (None, all(safe.values())):
        faults.append("every_subset_safe")
    groups = {"web": web, "db": db, "all": web + db}
    for row in (row for row in answer["limits"] if row["hosts"]):
        hosts, added = frozenset(groups.get(row["limit"], [row["limit"]])), set(row["safe_with"])
        if safe[hosts] != (row["verdict"] in ("safe", "unknown")):
            faults.append(f"the verdict of {row['limit']}")
        if added and found(["--limit", ",".join(hosts | added)]) - known:
            faults.append(f"safe_with of {row['limit']}")
    return answer["every_subset_safe"], faults


def subsets(count: int, binary: Path) -> bool:
    answers: Counter[bool | None] = Counter()
    wrong = 0
    for seed in range(count):
        with tempfile.TemporaryDirectory() as scratch:
            answer, faults = check_seed(seed, binary, Path(scratch))
        answers[answer] += 1
        wrong += bool(faults)
        for fault in faults:
            print(f"seed {seed}: {fault}", flush=True)
    print(f"{count - wrong}/{count} agree; every_subset_safe: {dict(answers)}")
    return not wrong and answers[None] <= count / 10


def suggestions(case: Case, binary: Path, version: str) -> set[str]:
    """The command lines that `limits`, `tags` and the help of `analyze` say will work."""
    lines = set()
    with tempfile.TemporaryDirectory() as scratch:
        folder, target = Path(scratch), ["--ansible-version", version]
        case.unpack(folder)
        for line, _ in case.runs():
            args = shlex.split(line)
            for finding in alarms(analyze(binary, folder, target + args)):
                for part in (finding["help"] or "").split("`")[1:2]:
                    if part.startswith(NARROWING):
                        lines.add(shlex.join(without(args, (part.split()[0],)) + shlex.split(part)))
            whole = without(args, NARROWING)
            if alarms(analyze(binary, folder, target + whole)):
                continue
            for command in ("limits", "tags"):
                for row in ask(binary, folder, command, target + whole).get(command, []):
                    if row["safe_with"]:
                        value = ",".join([row.get("limit") or row["tag"], *row["safe_with"]])
                        lines.add(shlex.join([*whole, row.get("flag", "--limit"), value]))
    return lines


def confirm(paths: list[Path], binary: Path, ansible: Path) -> bool:
    total = unclean = 0
    for case in (Case.read(file) for path in paths for file in (sorted(path.rglob("*.txt")) or [path])):
        version = (case.words("ansible") or DEFAULT_VERSIONS)[0]
        for line in sorted(suggestions(case, binary, version)):
            outcome = [it for it in verdicts(case, line, ansible / version) if not it.startswith(("clean", "handled"))]
            total, unclean = total + 1, unclean + bool(outcome)
            print(f"{case.path.name}: {line}: {'; '.join(outcome) or 'clean'}", flush=True)
    print(f"{total - unclean}/{total} suggestions are clean")
    return not unclean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verb", choices=["subsets", "confirm"])
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--binary", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--ansible", type=lambda text: Path(text).absolute())
    options = parser.parse_args()
    if options.verb == "subsets":
        return 0 if subsets(int(options.arguments[0]), options.binary) else 1
    if options.ansible is None:
        parser.error("confirm needs --ansible")
    return 0 if confirm([Path(path) for path in options.arguments], options.binary, options.ansible) else 1


if __name__ == "__main__":
    sys.exit(main())
