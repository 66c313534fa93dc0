#!/usr/bin/env python3
"""Check that playproof's Jinja parser accepts and rejects what Jinja2 does, and builds the same trees.

    jinja_parity.py [--damaged N] [--seed N] PROJECT...

The inputs are the projects' template files, templated YAML scalars and conditions, and seeded damaged copies of
them. Jinja2 compiles each and renders none. Needs Jinja2 3.1, PyYAML and cargo. Exits with 1 on any difference.
"""

import argparse
import ast
import json
import random
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import yaml
from jinja2 import nodes
from jinja2.lexer import Lexer

ROOT = Path(__file__).resolve().parents[2]
CONDITIONS = {"when", "changed_when", "failed_when", "until", "that", "break_when"}
HEADER = "#jinja2:"
TAG = re.compile(r"\{[{%#].*?[}%#]\}", re.S)
FRAGMENTS = [
    *"()[]{}'\"\\|.,:=~-+*/%<>!#_0e \né",
    *["{{", "}}", "{%", "%}", "{#", "#}", "-%}", "+%}", "{%-", "{%+", "**", "\r\n", "0x1", "1e3", "1_0", "\\x", "a=1"],
    *[f" {word} " for word in ["if", "else", "not", "in", "is", "and", "loop", "none", "recursive", "with context"]],
    *[f"{{% {tag} %}}" for tag in ["else", "elif a", "endif", "endfor", "raw", "endraw", "break", "extends a"]],
]
COMPARISONS = {"eq": "Eq", "ne": "Ne", "lt": "Lt", "lteq": "Le", "gt": "Gt", "gteq": "Ge", "in": "In", "notin": "NotIn"}


class Input(NamedTuple):
    kind: str
    text: str


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="+", type=Path, metavar="PROJECT")
    parser.add_argument("--damaged", type=int, default=20_000, metavar="N", help="how many damaged copies to try")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    originals = sorted({found for project in args.projects for found in project_inputs(project)})
    if not originals:
        parser.error("these folders hold no template")
    chance = random.Random(args.seed)
    copies = {damage(original, chance) for original in chance.choices(originals, k=args.damaged)}
    return int(compare("original", originals) + compare("damaged", sorted(copies.difference(originals))) > 0)


def compare(title: str, inputs: list[Input]) -> int:
    """Prints each difference and a summary. Returns the number of differences."""
    command = ["cargo", "run", "--quiet", "--package", "playproof-graph", "--example", "jinja_tree"]
    lines = "".join(json.dumps(item) + "\n" for item in inputs).encode()
    answers = subprocess.run(command, cwd=ROOT, input=lines, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    counts: Counter[str] = Counter()
    for item, answer in zip(inputs, answers, strict=True):
        ours, theirs = json.loads(answer), reference(item)
        if ours.get("tree") == theirs.get("tree"):
            counts["rejected" if "error" in ours else "accepted"] += 1
        else:
            counts["different"] += 1
            said = [side.get("error", "accepted") for side in (ours, theirs)]
            print(f"{item.kind} {item.text[:300]!r}\n  playproof: {said[0]}\n  Jinja2:    {said[1]}")
    kinds = ", ".join(f"{count} {kind}s" for kind, count in Counter(item.kind for item in inputs).items())
    print(
        f"{len(inputs)} {title} inputs ({kinds}): {counts['accepted']} give the same tree, "
        f"{counts['rejected']} are rejected by both, {counts['different']} differ"
    )
    return counts["different"]


def project_inputs(project: Path) -> Iterator[Input]:
    for path in project.rglob("*"):
        is_template = path.suffix == ".j2" or "templates" in path.relative_to(project).parts[:-1]
        if not path.is_file() or not (is_template or path.suffix in {".yml", ".yaml", ".sample"}):
            continue
        try:
            text = path.read_bytes().decode()
            if is_template:
                yield Input("file", text)
            else:
                for document in yaml.compose_all(text, Loader=yaml.CSafeLoader):
                    yield from yaml_inputs(document, is_condition=False)
        except (UnicodeDecodeError, yaml.YAMLError):
            continue


def yaml_inputs(node: yaml.Node, is_condition: bool) -> Iterator[Input]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from yaml_inputs(key, is_condition=False)
            yield from yaml_inputs(value, str(key.value) in CONDITIONS)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from yaml_inputs(item, is_condition)
    elif re.search(r"\{[{%#]", node.value):
        yield Input("scalar", node.value)
    elif is_condition:
        yield Input("expression", node.value)


def damage(original: Input, chance: random.Random) -> Input:
    """Makes one to three slips, each in or next to a tag."""
    text = original.text
    for _ in range(chance.randint(1, 3)):
        start, end = chance.choice([tag.span() for tag in TAG.finditer(text)] or [(0, len(text))])
        at = chance.randint(start, end)
        before, after, fragment = text[:at], text[at:], chance.choice(FRAGMENTS)
        text = chance.choice(
            [
                before + fragment + after,
                before + fragment + after[1:],
                before + after[chance.randint(1, 6) :],
                before if chance.random() < 0.3 else text[:start] + text[end:],
            ]
        )
    return Input(original.kind, text)


class AnyPlugin(dict[str, Any]):
    """Every filter and test exists: which ones do is no matter of syntax."""

    def get(self, *_: object) -> Any:
        return id


class ScalarLexer(Lexer):
    """In a YAML scalar, Ansible makes a backslash in a string inside `{{ }}` stand for itself."""

    def tokeniter(self, *args: Any, **kwargs: Any) -> Iterator[tuple[int, str, str]]:
        opener = ""
        for line, kind, text in super().tokeniter(*args, **kwargs):
            opener = kind if kind.endswith("_begin") else opener
            yield line, kind, text.replace("\\", "\\\\") if (opener, kind) == ("variable_begin", "string") else text


class Environment(jinja2.Environment):
    def __init__(self) -> None:
        # A finalizer that needs the context keeps the compiler from evaluating constant output.
        finalize = jinja2.pass_context(lambda _, value: value)
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        super().__init__(
            trim_blocks=True, keep_trailing_newline=True, optimized=False, finalize=finalize, extensions=extensions
        )
        self.filters = self.tests = AnyPlugin()


class ScalarEnvironment(Environment):
    @property
    def lexer(self) -> Lexer:
        return ScalarLexer(self)


def reference(item: Input) -> dict[str, Any]:
    """What Jinja2 makes of the input, in the form that the example prints."""
    environment = ScalarEnvironment() if item.kind == "scalar" else Environment()
    text = f"{{% set result = {item.text} %}}" if item.kind == "expression" else item.text
    try:
        if text.startswith(HEADER):
            header, _, text = text.removeprefix(HEADER).partition("\n")
            for option, value in (pair.split(":", 1) for pair in header.split(",")):
                setattr(environment, option.strip(), ast.literal_eval(value.strip()))
        template = environment.parse(text)
        statements = body(template.body)
        environment.compile(template)
    except (jinja2.TemplateSyntaxError, SyntaxError, ValueError, RecursionError) as error:
        return {"error": str(error)}
    if item.kind != "expression":
        return {"tree": statements}
    return {"tree": [statements[0][2]]} if len(statements) == 1 else {"error": "more than an expression"}


def body(statements: list[nodes.Node]) -> list[Any]:
    """Flattens output, and joins adjacent texts."""
    flat: list[Any] = []
    for statement in statements:
        for node in map(tree, statement.nodes if isinstance(statement, nodes.Output) else [statement]):
            if flat and isinstance(node, str) and isinstance(flat[-1], str):
                flat[-1] += node
            else:
                flat.append(node)
    return flat


def tree(node: Any) -> Any:
    match node:
        case list():
            return [tree(item) for item in node]
        case nodes.TemplateData():
            return node.data
        case nodes.If():
            return ["If", [[tree(arm.test), body(arm.body)] for arm in [node, *node.elif_]], body(node.else_)]
        case nodes.Scope(body=[nodes.ScopedEvalContextModifier() as autoescape]):
            return ["With", [], [], body(autoescape.body)]
        case nodes.FromImport():
            names = [[name, name] if isinstance(name, str) else list(name) for name in node.names]
            return ["FromImport", tree(node.template), names, node.with_context]
        case nodes.Operand():
            return [COMPARISONS[node.op], tree(node.expr)]
        case nodes.Node():
            fields = node.iter_fields(exclude=("ctx", "required"))
            return [type(node).__name__, *(field(name, value) for name, value in fields)]
        case int() if node >= 2**63:
            return float(node)
    return node


def field(name: str, value: Any) -> Any:
    if name == "name":
        return re.sub(r"^ansible\.(builtin|legacy)\.", "", value)
    return body(value) if name in {"body", "else_"} else tree(value)


if __name__ == "__main__":
    sys.exit(main())
