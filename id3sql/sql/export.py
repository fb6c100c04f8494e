"""What a tree answers at each node, and a SELECT that gives those answers."""

from collections.abc import Callable, Mapping

from id3sql.sql.case import tree_route
from id3sql.sql.compose import NULL, Part, Sql, sql
from id3sql.sql.dialect import Dialect, Outputs
from id3sql.sql.schema import Column
from id3sql.tree import Key, NodeView, Tree


def answer_columns(dialect: Dialect, tree: Tree) -> Outputs:
    """The columns of a score."""
    literals = dialect.label_literals(tree.target_kind, tree.classes)
    labels = dict(zip(tree.classes, literals, strict=True))

    def p_positive(place: NodeView) -> Sql:
        return NULL if tree.positive is None else dialect.double(place.probabilities[tree.positive])

    return {
        Sql("prediction"): lambda place: labels[place.label],
        Sql("confidence"): lambda place: dialect.double(place.confidence),
        Sql("p_positive"): p_positive,
        Sql("node_id"): lambda place: place.id,
    }


def has_no_answer(tree: Tree, place: NodeView) -> bool:
    """Whether it is an error for a row to stop here."""
    return tree.settings.on_unseen == "error" and isinstance(place.node, Key)


def scoring_outputs(dialect: Dialect, columns: Mapping[str, Column], tree: Tree) -> list[Sql]:
    """A select list. A SELECT cannot raise an error, so a row with no answer gets NULLs."""

    def answered(literal: Callable[[NodeView], Part]) -> Callable[[NodeView], Part]:
        return lambda place: NULL if has_no_answer(tree, place) else literal(place)

    def output(name: Sql, literal: Callable[[NodeView], Part]) -> Sql:
        if name == "p_positive" and tree.positive is None:
            return sql("NULL AS {}", name)
        return sql("\n  {} AS {}", tree_route(dialect, columns, tree, literal), name)

    answers = {name: answered(literal) for name, literal in answer_columns(dialect, tree).items()}
    compiled = dialect.compile_outputs(columns, tree, answers)
    return [compiled] if compiled else [output(*each) for each in answers.items()]
