"""Cross each call in calls.txt with every operand. The lines of probes.txt are rows as they stand."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

VARIABLES: dict[str, object] = {
    "text": "a",
    "key": "key",
    "digits": "12",
    "blank": "",
    "number": 2,
    "zero": 0,
    "ratio": 1.5,
    "flag": True,
    "nothing": None,
    "names": ["a", "b"],
    "numbers": [1, 2],
    "no_items": [],
    "records": [{"key": "a", "value": 1, "kids": ["x"]}, {"key": "b", "value": 2, "kids": []}],
    "table": {"a": 1},
    "no_keys": {},
}
# Only probes.txt reads these.
DERIVED: dict[str, object] = {
    "count": "{{ names | length }}",
    "port": 8080,
    "port_copy": "{{ port }}",
    "next_port": "{{ port + 1 }}",
    "ran_count": "{{ ran.stdout_lines | length }}",
    "ran_copy": "{{ ran.stdout }}",
    "optional": "{% if zero %}x{% endif %}",
    "option": "{{ '-v' if zero }}",
    "null_copy": "{{ nothing }}",
    "null_result": "{{ table.get('z') }}",
    "grouped": "{{ records | groupby('key') }}",
    "pair": "{{ 'a.b' | splitext }}",
    "built": "{% set all = [] %}{% for a in names %}{{ all.append(a) | default('', true) }}{% endfor %}{{ all }}",
    "span": "{{ range(3) }}",
    "key_view": "{{ table.keys() }}",
    "as_json": "{{ table | to_json }}",
    "json_copy": "{{ as_json }}",
    "truth": "{{ number > 1 }}",
    "padded": "{{ names }} ",
    "broken": "{{ nothing | length }}",
    "holder": {"good": 1, "bad": "{{ nothing | length }}"},
    "omitted": "{{ omit }}",
    "with_omit": {"mode": "{{ omit }}"},
}
UNDEFINED = ["missing", "[missing]", "{'a': missing}"]
# playproof knows only the types of these.
RUN_TIME = ["ran.stdout", "ran.stdout_lines", "(ran.stdout | length)", "(ran.stdout == '12')", "ran"]
OPERANDS = [*VARIABLES, *UNDEFINED, *RUN_TIME]
# The commands that `ran` is registered from. Each gives a world.
WORLDS = ["echo 12", "echo a", "true"]

# These run a command, write a file, fetch a URL, need a password or a package, or are not for templates.
NOT_SWEPT = {
    "filter": {"password_hash", "unvault", "vault"},
    "test": {"vaulted_file", "!=", "<", "<=", "==", ">", ">="},
    "lookup": {"lines", "password", "pipe", "url"},
    "method": {"fromkeys", "maketrans", "translate"},
}
SLOT = re.compile(r"<<(\w+)>>|<(\w+)>")


@dataclass(frozen=True)
class Row:
    call: str
    expression: str

    @property
    def is_run_time(self) -> bool:
        return re.search(r"\bran(\b|_)", self.expression) is not None


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def as_template(text: str) -> str:
    return text if is_template(text) else "{{ " + text + " }}"


def calls() -> list[str]:
    files = [Path(__file__).with_name(name) for name in ("calls.txt", "probes.txt")]
    lines = [line for file in files for line in file.read_text().splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def rows(call: str) -> list[Row]:
    return [Row(call, expression) for expression in dict.fromkeys(expressions(call))]


def expressions(call: str) -> Iterator[str]:
    usual = [pair or single for pair, single in SLOT.findall(call)]
    if "<<" in call:
        choices = [list(pair) for pair in itertools.product(OPERANDS, repeat=2)]
    else:
        choices = [[*usual[:at], other, *usual[at + 1 :]] for at in range(len(usual)) for other in OPERANDS]
    between = SLOT.split(call)[::3]
    for operands in [usual, *choices]:
        yield "".join(itertools.chain(*itertools.zip_longest(between, operands, fillvalue="")))


def left_out(plugins: dict[str, list[str]]) -> list[str]:
    """Those of Ansible's plugins and Python's methods that no call uses."""
    text = "\n".join(calls())
    spellings = {"filter": r"\| {}\b", "test": r" is {}\b", "lookup": r"\('{}'", "method": r"\.{}\("}
    methods = [name for kind in (str, list, dict) for name in dir(kind) if not name.startswith("_")]
    return [
        f"{kind} {name}"
        for kind, names in {**plugins, "method": methods}.items()
        for name in names
        if name not in NOT_SWEPT[kind] and not re.search(spellings[kind].format(re.escape(name)), text)
    ]
