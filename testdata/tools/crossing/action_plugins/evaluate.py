"""Ansible action: template every expression in the file `source`, and write what became of each to `dest`.

One task for each expression would take hours, so this uses the task's own templar and variables for all of them.
"""

import copy
import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

from ansible import template
from ansible.errors import AnsibleUndefinedVariable
from ansible.plugins.action import ActionBase

LONGEST_LITERAL = 100


class ActionModule(ActionBase):  # type: ignore[misc]  # Ansible ships no types.
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, bool]:
        self.variables = task_vars
        request = json.loads(Path(self._task.args["source"]).read_text())
        self.containers = [name for name in request["variables"] if isinstance(task_vars[name], (list, dict))]
        answers = {expression: self.answer(expression) for expression in request["expressions"]}
        Path(self._task.args["dest"]).write_text(json.dumps({"answers": answers, "plugins": plugins()}))
        return {"changed": False}

    def answer(self, expression: str) -> dict[str, str]:
        outcome = self.outcome(expression)
        if is_template(expression):
            return {"outcome": outcome}
        if outcome != "ok":
            return {"outcome": outcome, "guarded": self.outcome(f"({expression}) | default('none')")}
        try:
            literal = json.dumps(self.evaluate(f"[{expression}]")[0])
            if len(literal) <= LONGEST_LITERAL and "\\" not in literal:
                literal = repr(json.loads(literal))
                if self.evaluate(f"({expression}) == {literal}") is True:
                    return {"outcome": outcome, "value": literal}
        except Exception:
            # Not every value can be written as a literal.
            pass
        return {"outcome": outcome}

    def outcome(self, expression: str) -> str:
        try:
            self.evaluate(expression)
        except Exception as error:
            if isinstance(error, AnsibleUndefinedVariable):
                return "undefined"
            names = " ".join(type(cause).__name__ for cause in causes(error))
            return "type" if "TypeError" in names or "AttributeError" in names else "error"
        return "ok"

    def evaluate(self, expression: str) -> Any:
        # A method such as `pop` changes its receiver.
        fresh = {name: copy.copy(self.variables[name]) for name in self.containers if f"{name}." in expression}
        self._templar.available_variables = {**self.variables, **fresh}
        trust = getattr(template, "trust_as_template", str)
        return self._templar.template(trust(expression if is_template(expression) else "{{ " + expression + " }}"))


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def causes(error: BaseException | None) -> list[BaseException]:
    """The chain can lead back to itself."""
    chain = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def plugins() -> dict[str, list[str]]:
    """The filters, tests and lookups that this release ships."""

    def modules(kind: str) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(import_module(f"ansible.plugins.{kind}").__path__)]

    jinja = import_module("jinja2.defaults")
    found = {"filter": list(jinja.DEFAULT_FILTERS), "test": list(jinja.DEFAULT_TESTS), "lookup": modules("lookup")}
    for kind in ("filter", "test"):
        for name in modules(kind):
            provider = getattr(import_module(f"ansible.plugins.{kind}.{name}"), f"{kind.title()}Module")()
            found[kind] += getattr(provider, f"{kind}s")()
    return found
