"""The fast counting path: rows are coded once into a work table of small integers."""

from collections.abc import Sequence
from functools import partial

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Part, Sql, bisect, case, one_of, sql
from id3sql.learn.counter import FINISHED, ROOT, Split
from id3sql.table.holders import Holder, RowCoding, at_nodes
from id3sql.table.packing import NODE, Groups, code_name
from id3sql.table.reader import Partition
from id3sql.tree import NULL_CODE

_TABLE = Sql("id3sql_coded")
_FOLD = Sql("fold")
_MOST_NODES = 2**24 - 1
_MOST_FOLDS = 255


def work_columns(dialect: Dialect, coding: RowCoding) -> dict[Sql, tuple[Sql, int]]:
    """The type and the size of each column of the work table."""
    largest = {NODE: _MOST_NODES} | {name: len(c.codes) - 1 for name, c in coding.named.items()}
    if coding.fold is not None:
        largest[_FOLD] = _MOST_FOLDS
    return {name: dialect.integer_type(number) for name, number in largest.items()}


def row_bytes(dialect: Dialect, coding: RowCoding) -> int:
    """A row in memory has two bytes of its own, and is padded to a multiple of eight."""
    size = 2 + sum(size for _, size in work_columns(dialect, coding).values())
    return max(16, -(-size // 8) * 8)


class CodedRows(Holder):
    def __init__(self, partition: Partition, coding: RowCoding) -> None:
        super().__init__(partition, coding)
        self._rows = 0
        self._live = {ROOT}

    def create(self, memory: int) -> None:
        """Raises a DatabaseError where work tables are not allowed."""
        for statement in self.dialect.limit_work_tables(memory):
            self.session.run(statement)
        columns = [
            sql("{} {} NOT NULL", name, type_name)
            for name, (type_name, _) in work_columns(self.dialect, self.coding).items()
        ]
        self.session.run(self.dialect.create_work_table(_TABLE, columns, fast=True))

    def fill(self) -> None:
        """One statement, so each row is read in one state. Raises a DatabaseError if it is full."""
        outputs: list[Part] = [ROOT, *(each.expression for each in self.coding.named.values())]
        if self.coding.fold is not None:
            outputs.append(self.coding.fold)
        select = self.partition.source.select(outputs)
        self._rows = self.session.run(sql("INSERT INTO {} {}", _TABLE, select))

    def drop(self) -> None:
        self.session.tidy(self.dialect.drop_work_table(_TABLE))

    def restart(self, without_fold: int | None) -> None:
        left_out = [] if without_fold is None else [(sql("{} = {}", _FOLD, without_fold), FINISHED)]
        self.session.run(sql("UPDATE {} SET {} = {}", _TABLE, NODE, case(left_out, ROOT)))
        self._live = {ROOT}

    def move(self, splits: Sequence[Split]) -> None:
        by_node = {split.node: split for split in splits}
        nodes = sorted(self._live)
        steps = [self._step(by_node[node]) if node in by_node else FINISHED for node in nodes]
        update = sql(
            "UPDATE {table} SET {node} = {step} WHERE {node} > {finished}",
            table=_TABLE,
            node=NODE,
            step=bisect(NODE, nodes[1:], steps),
            finished=FINISHED,
        )
        self.session.run(update)
        self._live = {branch.node for split in splits for branch in split.branches} - {FINISHED}

    def count(self, keys: Sequence[Sql], nodes: range, rows: int) -> list[Groups]:
        relation = sql("{} WHERE {}", _TABLE, at_nodes(nodes))
        if self.dialect.rereads_work_table and len(keys) > 1:
            return self.count_together(sql("SELECT * FROM {}", relation), keys)
        queries = (partial(self.dialect.counts_by, relation, key, 0) for key in keys)
        return [self.fetch(query, 1)[0] for query in queries]

    def _step(self, split: Split) -> Sql:
        """The next node of a row at the split's node."""
        column = code_name(split.feature)
        if self.coding.features[split.feature].is_categorical:
            stored = {code: at for at, code in enumerate(self.coding.codings[split.feature].codes)}
            *branches, longest = sorted(split.branches, key=lambda branch: len(branch.codes))
            arms = [
                (one_of(column, [stored[c] for c in each.codes]), each.node) for each in branches
            ]
            return case(arms, longest.node)
        # Bins: the node changes where a run of codes starts.
        starts = {
            code: branch.node
            for branch in split.branches
            for code in branch.codes[: 2 if branch.codes[0] == NULL_CODE else 1]
        }
        bounds: list[int] = []
        nodes: list[int] = []
        for code, node in sorted(starts.items()):
            if not nodes or node != nodes[-1]:
                bounds.append(code)
                nodes.append(node)
        return bisect(column, bounds[1:], nodes)
