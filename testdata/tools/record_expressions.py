"""Record what real Ansible makes of each expression in testdata/expressions/.

    python3 testdata/tools/record_expressions.py --ansible DIR [X.Y ...]

DIR/X.Y is a virtual environment with that release of Ansible, jmespath and netaddr. The collections ansible.utils,
ansible.netcommon and community.general must be on ANSIBLE_COLLECTIONS_PATH.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

TABLES = Path(__file__).resolve().parents[1] / "expressions"
VERSIONS = ["2.9", "2.16", "2.18", "2.21"]
# Its rows would exhaust the machine, or differ from run to run.
UNRECORDED = "unmodelled.txt"


def main() -> None:
    parser = argparse.ArgumentParser(description="Record Ansible's result under each expression.")
    parser.add_argument("--ansible", type=Path, required=True, metavar="DIR", help="holds a venv for each version")
    parser.add_argument("versions", nargs="*", default=VERSIONS, metavar="X.Y")
    args = parser.parse_args()

    tables = {
        path: [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith(" ")]
        for path in sorted(TABLES.glob("*.txt"))
        if path.name != UNRECORDED
    }
    rows = [line for lines in tables.values() for line in lines if line and not line.startswith("#")]
    results = {version: record(args.ansible / version / "bin" / "python", rows) for version in args.versions}
    for path, lines in tables.items():
        path.write_text("".join(annotated(line, results) for line in lines), encoding="utf-8")


def record(python: Path, rows: list[str]) -> dict[str, str]:
    """Evaluate all rows in one process of that Python."""
    command = [str(python), __file__, "--evaluate"]
    environment = {**os.environ, "ANSIBLE_JINJA2_NATIVE": "1", "PYTHONHASHSEED": "0"}
    done = subprocess.run(command, input=json.dumps(rows), env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    results: dict[str, str] = json.loads(done.stdout.splitlines()[-1])
    return results


def annotated(line: str, results: dict[str, dict[str, str]]) -> str:
    """The line, and under it each result with the versions that give it."""
    versions: dict[str, list[str]] = {}
    for version, recorded in results.items():
        if line in recorded:
            versions.setdefault(recorded[line], []).append(version)
    return line + "\n" + "".join(f"    {' '.join(names)}: {result}\n" for result, names in versions.items())


def evaluate_all() -> None:
    """Runs inside a version's environment."""
    evaluate = evaluator()
    results = {}
    for row in json.load(sys.stdin):
        try:
            results[row] = repr(plain(evaluate(f"[{row}]")[0]))
        except Exception as error:
            results[row] = "undefined" if "Undefined" in type(error).__name__ else "error"
    print(json.dumps(results))


def evaluator() -> Callable[[str], Any]:
    plugins = import_module("ansible.plugins.loader")
    if hasattr(plugins, "init_plugin_loader"):
        plugins.init_plugin_loader()
    template = import_module("ansible.template")
    templar = template.Templar(loader=import_module("ansible.parsing.dataloader").DataLoader(), variables={})
    # Inside `{% %}`, every version reads backslashes in strings as a `when` does.
    trust = getattr(template, "trust_as_template", str)
    return lambda expression: templar.template(trust("{% set result = " + expression + " %}{{ result }}"))


def plain(value: Any) -> Any:
    """The value in Python's own types, with lists for tuples, generators and views."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, str):
        return "".join(iter(value))
    if isinstance(value, Iterable):
        return [plain(item) for item in value]
    return value


if __name__ == "__main__":
    if sys.argv[1:] == ["--evaluate"]:
        evaluate_all()
    else:
        main()
