"""How two trees differ: in settings, in rules and in their answers."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from id3sql.display import Displayed
from id3sql.sql.compose import case, sql
from id3sql.sql.layers import Layers
from id3sql.sql.model import band_of, model_sql
from id3sql.table.reader import Reader
from id3sql.table.sums import Sums, sum_distances
from id3sql.tree import Condition, NodeView, Tree, Value
from id3sql.tree.segments import VALUES_PER_RULE
from id3sql.tree.values import to_json


@dataclass(frozen=True, slots=True)
class RuleChange:
    """A leaf's rule, and its label in each tree: None where the tree has no such leaf."""

    rule: str
    old: Value | None
    new: Value | None
    rows: int
    """Training rows that it covers."""

    @property
    def change(self) -> str:
        return "added" if self.old is None else "removed" if self.new is None else "relabelled"


@dataclass(frozen=True, slots=True)
class AmountChange:
    rows: int
    """Those whose prediction differs at all. The means are of all rows."""
    mean: float
    mean_absolute: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Difference(Displayed):
    old: str
    new: str
    settings: Mapping[str, tuple[Any, Any]]
    """The old and new value of each that differs, the target among them."""
    columns_added: tuple[str, ...]
    columns_removed: tuple[str, ...]
    rules: tuple[RuleChange, ...] = field(repr=False)
    """Those that cover most rows come first."""
    rules_unchanged: int
    is_boosted: bool = False
    """Whether either has more trees than the readable one, which alone the rules are of."""
    table: str | None = None
    """The name or the SELECT of the rows that were counted."""
    answers: Mapping[tuple[Value, Value], int] | None = field(default=None, repr=False)
    """The table's rows by old and new prediction; None if they could not be counted."""
    amounts: AmountChange | None = None
    """Between two regression models, whose `answers` go by the old one's bands."""
    note: str | None = None

    @classmethod
    def of(cls, old: Tree, new: Tree, names: tuple[str, str]) -> Self:
        """All that the trees themselves tell."""
        before, after = _leaves(old), _leaves(new)
        rules, unchanged = [], 0
        for test, leaf in (before | after).items():
            labels = [side[test].label if test in side else None for side in (before, after)]
            if labels[0] == labels[1]:
                unchanged += 1
            else:
                words = (new if test in after else old).rule(leaf, VALUES_PER_RULE)
                rules.append(RuleChange(words, labels[0], labels[1], leaf.rows))
        was, now = ({"target": tree.target, **tree.settings.to_dict()} for tree in (old, new))
        return cls(
            old=names[0],
            new=names[1],
            settings={name: (was[name], now[name]) for name in was if was[name] != now[name]},
            columns_added=tuple(name for name in new.features if name not in old.features),
            columns_removed=tuple(name for name in old.features if name not in new.features),
            rules=tuple(sorted(rules, key=lambda rule: -rule.rows)),
            rules_unchanged=unchanged,
            is_boosted=bool(old.boosting or new.boosting),
        )

    def counted(self, reader: Reader, table: str, old: Tree, new: Tree) -> Self:
        """With the table's rows by both versions' answers, from one scan."""
        source, layers = reader.source, Layers(reader.source.dialect)
        before, after = (model_sql(layers, source.columns_for(each), each) for each in (old, new))
        if old.regression is None or new.regression is None:
            groups = reader.count_groups([before.group, after.group], layers=layers)
            answers = {(old.groups[a], new.groups[b]): n for (a, b), n in sorted(groups.items())}
            return replace(self, table=table, answers=answers)
        scale, bands, amounts = old.regression.scale, old.groups, (before.amount, after.amount)
        was, now = (band_of(source.dialect, old.regression, each) for each in amounts)
        differs = case([(sql("{} <> {}", *amounts), 1)], 0)
        key = sql("(({}) * {} + {}) * 2 + {}", was, len(bands), now, differs)
        found = sum_distances(
            reader, new.target, scale, layers, key, [sql("({1} - {0})", *amounts)]
        )[0]
        moves: Counter[tuple[Value, Value]] = Counter()
        for at, [sums] in sorted(found.items()):
            moves[bands[at // 2 // len(bands)], bands[at // 2 % len(bands)]] += sums.whole.rows
        total = sum((sums for [sums] in found.values()), Sums())
        means = (
            float(each * scale.unit / max(total.whole.rows, 1))
            for each in (total.whole.total, total.absolute)
        )
        changed = sum(sums.whole.rows for at, [sums] in found.items() if at % 2)
        return replace(
            self, table=table, answers=dict(moves), amounts=AmountChange(changed, *means)
        )

    @property
    def rows(self) -> int | None:
        return None if self.answers is None else sum(self.answers.values())

    @property
    def rows_changed(self) -> int | None:
        if self.amounts:
            return self.amounts.rows
        return None if self.answers is None else sum(rows for _, _, rows in self.changes)

    @property
    def changes(self) -> list[tuple[Value, Value, int]]:
        """Each old and new prediction that differ, with its rows; the commonest first."""
        moves = [
            (old, new, rows) for (old, new), rows in (self.answers or {}).items() if old != new
        ]
        return sorted(moves, key=lambda move: -move[2])

    def to_dict(self) -> dict[str, Any]:
        return {
            "old": self.old,
            "new": self.new,
            "table": self.table,
            "rows": self.rows,
            "rows_changed": self.rows_changed,
            "changes": [
                {"old": to_json(old), "new": to_json(new), "rows": rows}
                for old, new, rows in self.changes
            ],
            "mean_change": self.amounts and self.amounts.mean,
            "mean_absolute_change": self.amounts and self.amounts.mean_absolute,
            "note": self.note,
            "settings": {name: {"old": a, "new": b} for name, (a, b) in self.settings.items()},
            "columns_added": list(self.columns_added),
            "columns_removed": list(self.columns_removed),
            "rules_unchanged": self.rules_unchanged,
            "rules": [
                {
                    "change": each.change,
                    "rule": each.rule,
                    "old": to_json(each.old),
                    "new": to_json(each.new),
                    "rows": each.rows,
                }
                for each in self.rules
            ],
        }


def _leaves(tree: Tree) -> dict[Hashable, NodeView]:
    """By what their rules test, in whatever order."""
    return {
        frozenset((name, _plain(test)) for name, test in place.conditions.items()): place
        for place in tree.places
        if not place.children
    }


def _plain(test: Condition) -> Hashable:
    values = None if test.values is None else frozenset(test.values)
    return values, test.at_least, test.below, test.null, test.other
