"""A generated project, and what Ansible did with it."""

import itertools
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from conformance import Case, Json, play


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

    def case(self, title: str, version: str, path: Path = Path()) -> Case:
        flags = [f"flags: {' '.join(self.flags)}"] if self.flags else []
        header = [title, *flags, f"ansible: {version}", f"run: {shlex.join(self.args)}"]
        return Case(path, header, "".join(f"-- {name} --\n{text}" for name, text in self.texts().items()))


@dataclass
class World:
    """One real run, with these flags set."""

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
        case, worlds = project.case("", version), []
        for switches in itertools.product([False, True], repeat=len(project.flags)):
            raised = list(itertools.compress(project.flags, switches))
            worlds.append(World(raised, *play(case, shlex.join(project.args), ansible / version, raised)))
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
