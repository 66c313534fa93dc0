"""Makes a project smaller, one deletion at a time, as long as it still shows a difference."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from difftest.project import Project

Path = tuple[str | int, ...]

TASK_LISTS = {"pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always", "roles", "dependencies"}
OPTIONAL = TASK_LISTS - {"block"} | {
    "changed_when",
    "check_mode",
    "delegate_facts",
    "delegate_to",
    "ignore_errors",
    "loop",
    "loop_control",
    "notify",
    "public",
    "register",
    "run_once",
    "serial",
    "tags",
    "vars",
    "vars_files",
    "when",
    "with_items",
}
NUMBERED = re.compile(r"[a-z]+_\d+")
"""The generator's names, each of which belongs to one variable, file or role."""


def shrink(project: Project, still_differs: Callable[[Project], bool]) -> Project:
    """Tries the deletions in turn, large ones first, and goes round until none helps."""
    position, progress = 0, False
    while True:
        candidates = list(smaller(project))
        if position >= len(candidates):
            if not progress:
                return project
            position, progress = 0, False
        elif still_differs(candidates[position]):
            project, progress = candidates[position], True
        else:
            position += 1


def smaller(project: Project) -> Iterator[Project]:
    for flag in project.flags:
        yield replace(project, flags=[other for other in project.flags if other != flag])
    paths = [path for name, data in project.files.items() for path in parts(data, (name,))]
    for path in sorted(paths, key=lambda path: (not isinstance(path[-1], int), path[0] != "site.yml", len(path))):
        yield replace(project, files=without_orphans(without(project.files, path)))
    for option in project.options:
        yield replace(project, options=[other for other in project.options if other != option])


def parts(data: Any, path: Path) -> Iterator[Path]:
    """What can be deleted: plays, tasks, conditions, optional keywords and variables."""
    if isinstance(data, list) and (len(path) == 1 or path[-1] in TASK_LISTS | {"when"}):
        for index, item in enumerate(data):
            yield (*path, index)
            yield from parts(item, (*path, index))
    elif isinstance(data, dict):
        for key, value in data.items():
            if key in OPTIONAL or key == "enabled" or NUMBERED.match(key):
                yield (*path, key)
            yield from parts(value, (*path, key))


def without(data: Any, path: Path) -> Any:
    head, *rest = path
    copy = data.copy()
    if rest:
        copy[head] = without(data[head], tuple(rest))
    else:
        del copy[head]
    return copy


def without_orphans(files: dict[str, Any]) -> dict[str, Any]:
    """Drops the files that nothing names any more, and empty files of variables that Ansible finds by itself."""
    mentioned = set(NUMBERED.findall(str(list(files.values()))))
    kept = {
        path: data
        for path, data in files.items()
        if mentioned.issuperset(NUMBERED.findall(path)) and (data != {} or NUMBERED.match(path.rpartition("/")[2]))
    }
    return kept if len(kept) == len(files) else without_orphans(kept)
