"""Generates variables, conditions, and the expressions that read them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from conformance import Json
from difftest.model import Condition, Hosts, Model, Place, Rank, Symbol

WORDS = ["port", "token", "path", "user", "zone", "image", "peer", "quota", "label", "mode"]


@dataclass
class Read:
    """An expression, and the `when` that its task needs."""

    text: str
    when: list[str] = field(default_factory=list)


class Expressions:
    def __init__(self, random: Random, model: Model, files: dict[str, Any]) -> None:
        self.random, self.model, self.files = random, model, files
        self.everyone: Hosts = frozenset([*model.groups["all"], "localhost"])
        self.conditions: list[Condition] = []
        self.play_vars: Json = {}
        self.fault_due = False
        self.numbers = itertools.count(1)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, stem: str = "") -> str:
        return f"{stem or self.random.choice(WORDS)}_{next(self.numbers)}"

    def define(self, into: Json, rank: Rank, place: Place, lexical: bool = False) -> Symbol:
        """Write a new variable, or a map that takes the name of another and has other keys."""
        kind = self.random.choice(["text", "text", "list", "map", "map", "records"])
        maps = [symbol.name for symbol in self.model.symbols if symbol.kind == "map" and symbol.name not in into]
        name = self.random.choice(maps) if kind == "map" and maps and self.chance(0.4) else self.fresh()
        key = self.fresh("key")
        shapes: dict[str, tuple[Any, tuple[str, ...], tuple[str, ...]]] = {
            "text": ("plain", ("",), (".size",)),
            "list": (["a", "b"], ("[0]", "[1]", "[-1]"), ("[2]",)),
            "map": ({"id": "x", key: {"sub": "y"}}, (".id", f".{key}.sub", f"['{key}']['sub']"), (f".{key}.other",)),
            "records": ([{"id": "a", "extra": "e"}, {"id": "b"}], ("[0].extra", "[1].id"), ("[1].extra",)),
        }
        into[name], paths, wrong = shapes[kind]
        symbol = Symbol(name, kind, paths, wrong, rank, place.hosts, () if lexical else place.conditions, lexical)
        self.model.symbols.append(symbol)
        return symbol

    def condition(self, place: Place) -> Condition:
        """Mostly one that some host here meets, and often a run-time one."""
        usable = [c for c in self.conditions if place.hosts <= c.true_on | c.false_on]
        run_time = [c for c in usable if c.flag]
        options = run_time if run_time and self.chance(0.55) else usable
        options = options + [option.negated() for option in options if self.chance(0.4)]
        met = [option for option in options if place.under(option).hosts]
        return self.random.choice(met if met and self.chance(0.85) else options)

    def takes_fault(self, place: Place) -> bool:
        """Whether the project's fault goes here."""
        is_due = self.fault_due and bool(place.hosts)
        self.fault_due &= not is_due
        return is_due

    def read(self, place: Place) -> Read:
        if self.takes_fault(place):
            read = self.first_of(place, [self.unsafe] * 5 + [self.misguarded, self.unshared] * 3 + [self.mistyped])
        else:
            read = self.first_of(place, [self.safe, self.conditional] * 3 + [self.guarded, self.shared] * 2)
        while self.chance(0.25):
            read = self.random.choice([self.through_variable, self.through_template, self.filtered])(read, place)
        return read

    def first_of(self, place: Place, makers: Sequence[Callable[[Place], Read | None]]) -> Read:
        shuffled = self.random.sample(makers, len(makers))
        return next((read for maker in shuffled if (read := maker(place))), Read("inventory_hostname"))

    def pick(self, wanted: Callable[[Symbol], object]) -> Symbol | None:
        """Favours recent definitions, which are those of the surrounding constructs."""
        symbols = [symbol for symbol in self.model.symbols if wanted(symbol)]
        weights = [(position + 1) ** 2 for position in range(len(symbols))]
        return self.random.choices(symbols, weights)[0] if symbols else None

    def path(self, symbol: Symbol) -> str:
        return symbol.name + self.random.choice(symbol.paths)

    def bare(self, symbol: Symbol) -> str:
        """An unguarded read, in one of its spellings."""
        name = symbol.name
        if self.chance(0.07):
            return f"lookup('vars', '{name}'){self.random.choice(symbol.paths)}"
        if symbol.kind == "records" and self.chance(0.4):
            return f"({name} | {self.random.choice(RECORD_FILTERS)} | join(','))"
        if symbol.kind == "list" and self.chance(0.4):
            return f"({name} | {self.random.choice(['first', 'last', 'length', 'join'])})"
        return self.path(symbol)

    def safe(self, place: Place) -> Read | None:
        symbol = self.pick(lambda s: self.model.is_safe(s, place))
        return Read(self.bare(symbol)) if symbol else None

    def conditional(self, place: Place) -> Read | None:
        """A read under the conditions of its setter."""

        def needs_its_conditions(symbol: Symbol) -> bool:
            guarded = place.under(*symbol.conditions)
            testable = all(place.hosts <= c.true_on | c.false_on for c in symbol.conditions)
            helped = self.model.is_safe(symbol, guarded) and not self.model.is_safe(symbol, place)
            return testable and helped and bool(guarded.hosts)

        symbol = self.pick(needs_its_conditions)
        return self.only_if(self.bare(symbol), [c.text for c in symbol.conditions]) if symbol else None

    def only_if(self, text: str, tests: list[str]) -> Read:
        if self.chance(0.6):
            return Read(text, tests)
        return Read(f"({text} if {' and '.join(tests)} else 'none')")

    def guarded(self, place: Place) -> Read | None:
        symbol = self.pick(lambda s: not self.model.is_safe(s, place)) or self.pick(lambda s: True)
        if not symbol:
            return None
        path = self.path(symbol)
        if not symbol.lexical and self.chance(0.2):
            path = f"hostvars['{self.random.choice(self.model.groups['all'])}'].{path}"
        if self.chance(0.4):
            return Read(f"({path} | {self.random.choice(['default', 'd'])}('none'))")
        tests = [f"{path} is defined", f"{path} is not undefined", f"{path} | default('') != ''"]
        return self.only_if(path, [self.random.choice(tests)])

    def shared(self, place: Place) -> Read | None:
        return self.across_hosts(place, True)

    def unshared(self, place: Place) -> Read | None:
        return self.across_hosts(place, False)

    def across_hosts(self, place: Place, safely: bool) -> Read | None:
        groups = self.model.groups
        host, group = self.random.choice(groups["all"]), self.random.choice(list(groups))
        owner, owners = self.random.choice(
            [
                (f"'{host}'", [host]),
                (f"groups['{group}'][0]", groups[group][:1]),
                (f"groups.{group} | last", groups[group][-1:]),
                ("inventory_hostname", sorted(place.hosts)),
                ("", groups[group]),
            ]
        )
        symbol = self.pick(
            lambda s: s.rank != Rank.LOOP and self.model.is_shared(s, frozenset(owners), place) == safely
        )
        if not symbol:
            return None
        if owner:
            return Read(f"hostvars[{owner}].{self.path(symbol)}")
        if symbol.kind == "text" and self.chance(0.6):
            return Read(f"(groups['{group}'] | map('extract', hostvars, '{symbol.name}') | join(','))")
        line = f"{{{{ hostvars[host].{self.path(symbol)} }}}}"
        return Read(self.template(f"{{% for host in groups['{group}'] %}}\n{line}\n{{% endfor %}}\n", place))

    def unsafe(self, place: Place) -> Read | None:
        symbol = self.pick(lambda s: not self.model.is_safe(s, place))
        return Read(self.bare(symbol)) if symbol else None

    def misguarded(self, place: Place) -> Read | None:
        symbol = self.pick(lambda s: not self.model.is_safe(s, place))
        if not symbol:
            return None
        path = self.bare(symbol)
        if self.chance(0.2):
            return Read(f"(({path} ~ '!') | default('none'))")
        if symbol.kind in ("result", "map") and self.chance(0.6):
            return self.only_if(path, [f"{symbol.name} is defined"])
        return self.only_if(path, [self.condition(place).text])

    def mistyped(self, place: Place) -> Read | None:
        symbol = self.pick(lambda s: self.model.is_safe(s, place))
        if not symbol:
            return None
        return Read(symbol.name + self.random.choice([*symbol.wrong_paths, *symbol.wrong_paths, "s"]))

    def through_variable(self, read: Read, place: Place) -> Read:
        """Put the read in a variable's value, which is evaluated only where that is used."""
        homes = [self.play_vars, self.files["group_vars/all.yml"]]
        if place.role:
            homes += [self.files[f"{place.folder}defaults/main.yml"]] * 2
        name, home, value = self.fresh("lazy"), self.random.choice(homes), f"{{{{ {read.text} }}}}"
        if self.chance(0.3):
            home[name] = {"inner": value, "fixed": "f"}
            return Read(f"{name}.{self.random.choice(['inner', 'inner', 'fixed'])}", read.when)
        home[name] = value
        return Read(name, read.when)

    def through_template(self, read: Read, place: Place) -> Read:
        body = self.random.choice(TEMPLATES).replace("READ", read.text)
        if read.when and self.chance(0.6):
            return Read(self.template(f"{{% if {' and '.join(read.when)} %}}\n{body}{{% endif %}}\n", place))
        return Read(self.template(body, place), read.when)

    def template(self, text: str, place: Place) -> str:
        name = f"{self.fresh('page')}.j2"
        self.files[f"{place.folder}templates/{name}"] = text
        return f"lookup('template', '{name}')"

    def filtered(self, read: Read, place: Place) -> Read:
        return Read(self.random.choice(OPERATIONS).replace("READ", read.text), read.when)


RECORD_FILTERS = ["map(attribute='id')", "selectattr('extra', 'defined') | map(attribute='extra')"]
OPERATIONS = ["(READ | string | upper)", "(READ ~ '-x')", "([READ, 'z'] | join('/'))", "('%s' | format(READ))"]
TEMPLATES = [
    "value = {{ READ }}\n",
    "{% set held = READ %}\nvalue = {{ held }}\n",
    "{% for n in [1, 2] %}\nvalue{{ n }} = {{ READ }}\n{% endfor %}\n",
    "{% macro line(text) %}value = {{ text }}{% endmacro %}\n{{ line(READ) }}\n",
]
