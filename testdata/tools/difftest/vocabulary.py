"""The words of Ansible's language that the generator must use: as Ansible lists them, and as a project has them."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from difftest.project import Project

RECORDED = Path(__file__).with_suffix(".json")
LISTER = """
import json, pkgutil, yaml
from ansible import constants
from ansible.modules import meta
from ansible.playbook import block, handler, loop_control, play, task
from ansible.plugins import loader, strategy

loader.init_plugin_loader()
owners = {"play": play.Play, "block": block.Block, "task": task.Task, "loop_control": loop_control.LoopControl}
words = {f"{kind} {name}" for kind, owner in owners.items() for name in owner.fattributes}
words |= {f"task {name}" for name in handler.Handler.fattributes}
words |= {f"meta {name}" for name in yaml.safe_load(meta.DOCUMENTATION)["options"]["free_form"]["choices"]}
words |= {f"strategy {module.name}" for module in pkgutil.iter_modules(strategy.__path__)}
names = [name for aliases in constants.MAGIC_VARIABLE_MAPPING.values() for name in aliases]
for kind, name in [("connection", "local"), ("shell", "sh"), ("become", "sudo")]:
    getattr(loader, f"{kind}_loader").get(name, class_only=True)
    names += constants.config.get_plugin_vars(kind, name)
print(json.dumps(sorted(words | {f"variable {name}" for name in names})))
"""
LEFT_OUT = {
    "task async_val": "Ansible's inner name for `async`",
    "task loop_with": "Ansible's inner name for the lookup of a `with_*`",
    "strategy debug": "it is `linear`, and waits for a key after a failure",
}


def record(venvs: list[Path]) -> None:
    listed = (subprocess.check_output([venv / "bin/python", "-I", "-c", LISTER]) for venv in venvs)
    RECORDED.write_text(json.dumps(sorted({word for text in listed for word in json.loads(text)}), indent=0) + "\n")


def wanted() -> set[str]:
    return set(json.loads(RECORDED.read_text())) - set(LEFT_OUT)


def used(project: Project) -> set[str]:
    return {word for data in project.files.values() for word in words(data)}


def words(data: Any, kind: str = "") -> Iterator[str]:
    if isinstance(data, list):
        for item in data:
            is_map = isinstance(item, dict)
            yield from words(
                item, "play" if is_map and "hosts" in item else "block" if is_map and "block" in item else "task"
            )
    elif isinstance(data, dict):
        for key, value in data.items():
            yield f"variable {key}" if key.startswith("ansible_") else f"{kind} {key}"
            if key in ("meta", "strategy"):
                yield f"{key} {value}"
            yield from words(value, key)
