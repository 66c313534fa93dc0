"""The generator's rough idea of what is defined where.

It only steers: it lets about half of the projects run clean, and puts the fault of the others where it is nearly
right. Ansible alone says what a project really does, so a mistake here costs an unplanned fault and no more.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum

Hosts = frozenset[str]
NOBODY: Hosts = frozenset()


class Rank(IntEnum):
    """Variable precedence."""

    DEFAULTS = 1
    ALL = 2
    GROUP = 3
    HOST = 4
    PLAY = 5
    VARS_FILE = 6
    ROLE = 7
    BLOCK = 8
    TASK = 9
    INCLUDE_VARS = 10
    FACT = 11
    PARAM = 12
    EXTRA = 13
    LOOP = 14


@dataclass(frozen=True)
class Condition:
    text: str
    true_on: Hosts
    false_on: Hosts
    flag: tuple[str, bool] | None = None
    """The state of a run-time flag in which it holds."""

    def negated(self) -> "Condition":
        flag = (self.flag[0], not self.flag[1]) if self.flag else None
        return Condition(f"not ({self.text})", self.false_on, self.true_on, flag)


@dataclass(frozen=True)
class Symbol:
    """One definition of a variable."""

    name: str
    kind: str
    paths: tuple[str, ...]
    """What may follow the name to give a printable value."""
    wrong_paths: tuple[str, ...]
    rank: Rank
    hosts: Hosts
    conditions: tuple[Condition, ...] = ()
    lexical: bool = False
    """It is visible only in the places that list it, and never through hostvars."""

    @property
    def flags(self) -> frozenset[tuple[str, bool]]:
        return frozenset(condition.flag for condition in self.conditions if condition.flag)


@dataclass(frozen=True)
class Place:
    """A point of the playbook: who gets there, and what they see."""

    hosts: Hosts
    conditions: tuple[Condition, ...] = ()
    visible: tuple[Symbol, ...] = ()
    tags: frozenset[str] = frozenset()
    role: str = ""
    depth: int = 0
    rescued: bool = False

    @property
    def flags(self) -> frozenset[tuple[str, bool]]:
        return frozenset(condition.flag for condition in self.conditions if condition.flag)

    @property
    def folder(self) -> str:
        return f"roles/{self.role}/" if self.role else ""

    def under(self, *conditions: Condition) -> "Place":
        place = replace(self, conditions=self.conditions + conditions)
        if any((name, not state) in place.flags for name, state in place.flags):
            return place.unreached()
        return replace(place, hosts=self.hosts.intersection(*(condition.true_on for condition in conditions)))

    def seeing(self, *symbols: Symbol) -> "Place":
        return replace(self, visible=self.visible + symbols)

    def unreached(self) -> "Place":
        return replace(self, hosts=NOBODY)


@dataclass
class Model:
    groups: dict[str, list[str]]
    symbols: list[Symbol] = field(default_factory=list)
    unsettled: int | None = None
    """In a serial play, the symbols from this index on may be missing on the hosts of later batches."""

    def is_safe(self, symbol: Symbol, place: Place) -> bool:
        """Whether every host that gets here sees this very definition."""
        if symbol.lexical and symbol not in place.visible:
            return False
        return place.hosts <= symbol.hosts and symbol.flags <= place.flags and not self.is_hidden(symbol, place)

    def is_shared(self, symbol: Symbol, owners: Hosts, place: Place) -> bool:
        """Whether hostvars has it for all these owners."""
        settled = self.unsettled is None or symbol in self.symbols[: self.unsettled]
        return settled and self.is_safe(symbol, Place(owners, place.conditions))

    def is_hidden(self, symbol: Symbol, place: Place) -> bool:
        return any(
            other is not symbol
            and other.name == symbol.name
            and other.rank >= symbol.rank
            and other.hosts & place.hosts
            and (not other.lexical or other in place.visible)
            for other in self.symbols
        )
