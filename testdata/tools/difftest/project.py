"""A generated project, and what Ansible did with it."""

import copy
import itertools
import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from conformance import Case, Json, play
from difftest.forking import fork

MAY_FAIL = "May fail"
"""The name of a module's task in a block with a `rescue`."""
FAILING: Json = {
    "command": "false",
    "stat": {"path": "site.yml/inside"},
    "tempfile": {"path": "nowhere"},
    "setup": {"gather_subset": ["!all", "!min", "nothing"]},
}
"""Arguments with which each module fails, on as many lines as those that they replace."""


@dataclass
class Project:
    files: dict[str, Any]
    """By path: the text of a file, or the data of a YAML file."""
    options: list[list[str]]
    """Each option of the command line with its value."""
    flags: list[str]

    @property
    def args(self) -> list[str]:
        return ["-i", "hosts", "site.yml", *itertools.chain.from_iterable(self.options)]

    def texts(self) -> dict[str, str]:
        return {
            path: data if isinstance(data, str) else yaml.dump(data, Dumper=Dumper, sort_keys=False, width=1000)
            for path, data in self.files.items()
        }

    def with_a_failing_module(self) -> Iterator["Project"]:
        """A copy for each task that may fail, in which that one does."""
        for position in range(len(list(tasks_that_may_fail(self.files)))):
            files = copy.deepcopy(self.files)
            task = list(tasks_that_may_fail(files))[position]
            for action in task.keys() & FAILING.keys():
                failing = FAILING[action]
                task[action] = task[action] | failing if isinstance(failing, dict) else failing
            yield replace(self, files=files)

    def case(self, title: str, version: str, path: Path = Path()) -> Case:
        flags = [f"flags: {' '.join(self.flags)}"] if self.flags else []
        header = [title, *flags, f"ansible: {version}", f"run: {shlex.join(self.args)}"]
        return Case(path, header, "".join(f"-- {name} --\n{text}" for name, text in self.texts().items()))


def tasks_that_may_fail(data: object) -> Iterator[Json]:
    if isinstance(data, dict) and data.get("name") == MAY_FAIL:
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from tasks_that_may_fail(part)


@dataclass
class World:
    """One real run, with these flags set, and perhaps with a module that fails."""

    raised: list[str]
    rows: list[Json]
    abort: str


@dataclass
class Recording:
    project: Project
    version: str
    worlds: list[World]

    @classmethod
    def make(cls, project: Project, version: str, ansible: Path) -> "Recording":
        worlds = []
        for variant in [project, *project.with_a_failing_module()]:
            case = variant.case("", version)
            for switches in itertools.product([False, True], repeat=len(project.flags)):
                raised = list(itertools.compress(project.flags, switches))
                outcome = play(case, shlex.join(project.args), ansible / version, raised, start=fork)
                worlds.append(World(raised, *outcome))
        return cls(project, version, worlds)

    @classmethod
    def read(cls, path: Path) -> "Recording":
        data = json.loads(path.read_text())
        return cls(Project(**data["project"]), data["version"], [World(**world) for world in data["worlds"]])

    def write(self, path: Path) -> None:
        """A comparison may read the cache while recording goes on, so the file appears whole."""
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(path)


class Dumper(yaml.SafeDumper):
    """Writes YAML as playbooks are written: lists indented, templates in double quotes, no anchors."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        return '"' if style == "'" else style
