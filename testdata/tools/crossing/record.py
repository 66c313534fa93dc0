"""Ask Ansible what becomes of each row, and keep its answers."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from conformance import Json

from .rows import DERIVED, VARIABLES, WORLDS, Row

# `outcome` is ok, undefined, type or error. A failure has `guarded`, the outcome under `| default`, and a success may
# have `value`, a literal.
Answer = dict[str, str]


def answers(rows: Sequence[Row], version: str, cache: Path, ansible: Path | None) -> Json:
    """`answers` has a list for each expression, one answer a world. `plugins` has the names that the release ships."""
    path = cache / f"{version}.json"
    known: Json = json.loads(path.read_text()) if path.exists() else {"inputs": {}, "answers": {}}
    inputs = {**VARIABLES, **DERIVED, "ran": WORLDS}
    if any(inputs.get(name) != value for name, value in known["inputs"].items()):
        known["answers"] = {}
    known["inputs"] = inputs
    wanted = [row for row in rows if row.expression not in known["answers"]]
    if wanted:
        if ansible is None:
            raise SystemExit(f"{len(wanted)} rows are not in {path}: give --ansible")
        for world in run(wanted, ansible / version / "bin" / "ansible-playbook"):
            known["plugins"] = world["plugins"]
            for expression, answer in world["answers"].items():
                known["answers"].setdefault(expression, []).append(answer)
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(known))
    return known


def run(rows: Sequence[Row], playbook_command: Path) -> list[Json]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tasks: list[Json] = []
        for index, command in enumerate(WORLDS):
            expressions = list(dict.fromkeys(row.expression for row in rows if index == 0 or row.is_run_time))
            (folder / f"{index}.in").write_text(json.dumps({"variables": list(VARIABLES), "expressions": expressions}))
            tasks += [
                {"command": command, "register": "ran"},
                {"evaluate": {"source": f"{folder}/{index}.in", "dest": f"{folder}/{index}.out"}},
            ]
        (folder / "site.yml").write_text(playbook(tasks))
        (folder / "ansible.csv").write_text("a\tb\n")
        (folder / "ansible.ini").write_text("[global]\na=b\n")
        environment = {
            **os.environ,
            "ANSIBLE_ACTION_PLUGINS": str(Path(__file__).parent / "action_plugins"),
            "ANSIBLE_PYTHON_INTERPRETER": str(playbook_command.with_name("python")),
            "ANSIBLE_DEPRECATION_WARNINGS": "0",
        }
        command_line = [str(playbook_command), "-i", "one,", "-c", "local", "site.yml"]
        done = subprocess.run(
            command_line, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stdout[-2000:] + done.stderr[-2000:])
        return [json.loads((folder / f"{index}.out").read_text()) for index in range(len(WORLDS))]


def playbook(tasks: Sequence[Json]) -> str:
    """The play, with each task on a line of its own at the end."""
    head = yaml.safe_dump([{"hosts": "all", "gather_facts": False, "vars": VARIABLES | DERIVED}])
    return head + "  tasks:\n" + "".join(f"  - {json.dumps(task)}\n" for task in tasks)
