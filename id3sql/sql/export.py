"""A SELECT that gives a model's answers."""

from collections.abc import Callable, Mapping, Sequence

from id3sql.sql.case import tree_route
from id3sql.sql.compose import NULL, Part, Sql, case, one_of, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import Layers, Select, named
from id3sql.sql.model import CONFIDENCE, NODE_ID, P_POSITIVE, PREDICTION, SumSql, node_answers
from id3sql.sql.schema import Column
from id3sql.tree import Key, NodeView, Tree


def has_no_answer(tree: Tree, place: NodeView) -> bool:
    """Whether it is an error for a row to stop here."""
    return tree.settings.on_unseen == "error" and isinstance(place.node, Key)


def scoring_select(
    dialect: Dialect, columns: Mapping[str, Column], tree: Tree, rows: Select, kept: Sequence[Sql]
) -> Sql:
    """The `kept` columns and a score. A SELECT cannot raise an error, so a row with no answer gets
    NULLs."""
    if tree.boosting is None:
        return rows([*kept, *_tree_outputs(dialect, columns, tree)])
    layers = Layers(dialect)
    model = SumSql(layers, columns, tree, tree.boosting)
    answers = {PREDICTION: NULL, CONFIDENCE: NULL, P_POSITIVE: NULL, NODE_ID: model.node}
    answers |= model.numbers | ({PREDICTION: model.label(model.group)} if tree.classes else {})
    if stuck := [place.id for place in tree.places if has_no_answer(tree, place)]:
        answers = {n: case([(one_of(model.node, stuck), NULL)], v) for n, v in answers.items()}
    outputs = [*named({each: layers.carry(each) for each in kept}), *named(answers)]
    return layers.select(rows, outputs)


def _tree_outputs(dialect: Dialect, columns: Mapping[str, Column], tree: Tree) -> list[Sql]:
    def answered(literal: Callable[[NodeView], Part]) -> Callable[[NodeView], Part]:
        return lambda place: NULL if has_no_answer(tree, place) else literal(place)

    answers = {name: answered(literal) for name, literal in node_answers(dialect, tree).items()}
    if compiled := dialect.compile_outputs(columns, tree, answers):
        return [compiled]
    return [
        sql("\n  {} AS {}", tree_route(dialect, columns, tree, literal), name)
        for name, literal in answers.items()
    ]
