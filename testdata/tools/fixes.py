#!/usr/bin/env python3
"""Checks that `check --fix` keeps the meaning: a generated playbook does on 2.21 afterwards what it did on 2.16 before.

Every task ignores errors. One that is left unfixed may fail on 2.21, if playproof reports it.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

VALUES: list[Any] = [
    *["", "a", "no", "False", "0", 0, 2, None, True, False, [], ["a"], {}, {"a": 1}],
    *["{{ 0 }}", "{{ 2 }}", "{{ 'False' }}", "{{ [] }}", "{{ ['a'] }}", "{{ 1 > 2 }}", "x{{ 1 }}", "{{ '' }}"],
    *["{% if 1 > 2 %}True{% else %}False{% endif %}", "{{ 'True' if 2 > 1 else 'False' }}"],
]
CONDITIONS = [
    *["A", "A", "A or B", "A and B", "A | default('')", "[A] | select | list", "[A] | select | list | length"],
    *["{{ A }}", "{{ A is mapping }}", "{{ A }} == 2", "'{{ A }}' == 'a'", "not {{ A is mapping }}"],
    *["ansible_system", "ansible_system == 'Linux' and A", "'{{ inventory_hostname }}' in play_hosts"],
]
MESSAGES = ["ran", "{{ ansible_system }}", "it's {{ hostvars[inventory_hostname].ansible_machine }}"]
TASKS = 60
ARGS = ["-i", "one,", "-c", "local", "site.yml"]


def playbook(rng: random.Random) -> str:
    names = [f"v{index}" for index in range(TASKS // 2)]
    facts = {name: rng.choice(VALUES) for name in names[::4]}
    tasks: list[dict[str, Any]] = [{"name": "set", "set_fact": facts}]
    for index in range(TASKS):
        when = re.sub(r"\b[AB]\b", lambda _: rng.choice(names), rng.choice(CONDITIONS))
        tasks.append({"name": f"t{index}", "debug": {"msg": rng.choice(MESSAGES)}, "when": when, "ignore_errors": True})
    variables = {name: rng.choice(VALUES) for name in names if name not in facts}
    variables["ansible_python_interpreter"] = "{{ ansible_playbook_python }}"
    play = {"hosts": "all", "gather_subset": ["min"], "vars": variables, "tasks": tasks}
    return yaml.dump(
        [play], sort_keys=False, width=rng.choice([30, 1000]), default_flow_style=rng.choice([None, False])
    )


def run(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
    return subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def outcomes(folder: Path, venv: Path) -> dict[str, str]:
    """By task: `fatal`, `skipping`, or the message."""
    log = run(folder, venv / "bin/ansible-playbook", *ARGS).stdout
    found = {}
    for name, body in re.findall(r"^TASK \[(t\d+)\](.*?)(?=^TASK |^PLAY RECAP)", log, re.M | re.S):
        if outcome := re.search(r'^(fatal|skipping):|^    "msg": (.*)', body, re.M):
            found[name] = outcome[1] or outcome[2]
    assert len(found) == TASKS, log
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ansible", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--binary", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    counts = dict.fromkeys(["rewritten", "untouched", "left and reported", "differences"], 0)
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            site = folder / "site.yml"
            site.write_text(written := playbook(random.Random(seed)))
            before = outcomes(folder, options.ansible / "2.16")
            fix = [options.binary, "check", "--fix", "--ansible-version", "2.21", "--format", "json", *ARGS]
            reported = {it["task"]["name"] for it in json.loads(run(folder, *fix).stdout)["findings"] if it["task"]}
            fixed = site.read_text()
            after = outcomes(folder, options.ansible / "2.21")
            old, new = (yaml.safe_load(text)[0] for text in [written, fixed])
            for was, task in zip(old["tasks"][1:], new["tasks"][1:], strict=True):
                name = task["name"]
                if before[name] == "fatal":
                    continue
                if before[name] == after[name]:
                    counts["untouched" if was == task else "rewritten"] += 1
                elif after[name] == "fatal" and name in reported:
                    counts["left and reported"] += 1
                else:
                    counts["differences"] += 1
                    values = {**old["vars"], **old["tasks"][0]["set_fact"]}
                    read = {name: values[name] for name in re.findall(r"v\d+", was["when"])}
                    print(
                        f"seed {seed}: {was['when']} -> {task['when']} with {read}: {before[name]}, then {after[name]}"
                    )
            run(folder, *fix)
            if site.read_text() != fixed:
                counts["differences"] += 1
                print(f"seed {seed}: a second --fix changes the playbook")
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    return int(counts["differences"] > 0)


if __name__ == "__main__":
    sys.exit(main())
