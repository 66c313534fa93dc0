#!/usr/bin/env python3
"""Checks playproof's table of Ansible's settings against `config/base.yml` of each release series.

Every setting must be classed. One that playproof reads must have the right versions, and the right keys and
environment variables in the right order.
"""

import argparse
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

TABLE = Path(__file__).resolve().parents[2] / "graph/src/config/settings.txt"
MINORS = range(4, 22)
BASE = "ansible/config/base.yml"


def distribution(minor: int) -> str:
    return "ansible" if minor < 10 else "ansible-base" if minor == 10 else "ansible-core"


def archive(cache: Path, minor: int) -> Path:
    """The last release of a series, which is downloaded if the cache lacks it."""
    pattern = f"ansible*-2.{minor}.*"
    if not any(cache.glob(pattern)):
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--ignore-requires-python"]
        subprocess.run([*download, "--dest", str(cache), f"{distribution(minor)}==2.{minor}.*"], check=True)
    return next(cache.glob(pattern))


def definitions(path: Path) -> dict[str, Any]:
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as wheel:
            return dict(yaml.safe_load(wheel.read(BASE)))
    with tarfile.open(path) as source:
        file = source.extractfile(next(member for member in source if member.name.endswith(f"lib/{BASE}")))
        assert file is not None
        return dict(yaml.safe_load(file))


def spellings(definition: dict[str, Any]) -> list[str]:
    """In rising precedence, as the table writes them."""
    keys = [f"{entry['section']}.{entry['key']}".removeprefix("defaults.") for entry in definition.get("ini") or []]
    return keys + [f"${entry['name']}" for entry in definition.get("env") or []]


def in_version(words: list[str], minor: int) -> list[str]:
    """The words that hold for a series, without their ranges."""
    found = []
    for word in words:
        match = re.fullmatch(r"(.*)@(?:2\.(\d+))?-(?:2\.(\d+))?", word)
        if not match:
            found.append(word)
        elif int(match[2] or 0) <= minor <= int(match[3] or MINORS[-1]):
            found.append(match[1])
    return found


def read_table() -> tuple[list[list[str]], set[str]]:
    """The rows of the settings that playproof reads, and the names of the others."""
    rows, irrelevant, section = [], set(), ""
    for line in TABLE.read_text().splitlines():
        if line.startswith("["):
            section = line
        elif line and not line.startswith("#"):
            if section.startswith("[irrelevant"):
                irrelevant.update(line.split())
            else:
                rows.append(line.split())
    return rows, irrelevant


def disagreements(ansible: dict[int, dict[str, Any]]) -> Iterator[str]:
    rows, irrelevant = read_table()
    for minor, defined in ansible.items():
        read = {name: in_version(words, minor) for first, *words in rows for name in in_version([first], minor)}
        for name in sorted(defined.keys() - read.keys() - irrelevant):
            yield f"2.{minor}: {name} is not classed"
        for name, words in read.items():
            if name not in defined:
                yield f"2.{minor}: there is no {name}"
            elif [word for word in words if not word.startswith("=")] != spellings(defined[name]):
                yield f"2.{minor}: {name} is set by {' '.join(spellings(defined[name]))}"
    for name in sorted(irrelevant.difference(*ansible.values())):
        yield f"no version has {name}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the releases, about 100 MB")
    cache = parser.parse_args().cache
    ansible = {minor: definitions(archive(cache, minor)) for minor in MINORS}
    found = list(disagreements(ansible))
    settings = {name for defined in ansible.values() for name in defined}
    print(*found, f"{len(settings)} settings of {len(ansible)} versions, {len(found)} disagreements", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
