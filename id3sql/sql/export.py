"""What a tree answers at each node, and a SELECT that gives those answers."""

from collections.abc import Callable, Mapping

from id3sql.engines.base import Dialect
from id3sql.engines.compose import NULL, Part, Sql, sql
from id3sql.engines.schema import Column
from id3sql.sql.routing import fits_a_case, tree_route
from id3sql.tree import Key, Place, Tree


def answer_columns(dialect: Dialect, tree: Tree) -> dict[Sql, Callable[[Place], Part]]:
    """The columns of a score, each with its literal for the rows that stop at a place."""
    literals = dialect.label_literals(tree.target_kind, tree.classes)
    labels = dict(zip(tree.classes, literals, strict=True))

    def p_positive(place: Place) -> Sql:
        return NULL if tree.positive is None else dialect.double(place.probabilities[tree.positive])

    return {
        Sql("prediction"): lambda place: labels[place.label],
        Sql("confidence"): lambda place: dialect.double(place.confidence),
        Sql("p_positive"): p_positive,
        Sql("node_id"): lambda place: place.id,
    }


def has_no_answer(tree: Tree, place: Place) -> bool:
    """Whether it is an error for a row to stop here."""
    return tree.settings.on_unseen == "error" and isinstance(place.node, Key)


def scoring_outputs(dialect: Dialect, columns: Mapping[str, Column], tree: Tree) -> list[Sql]:
    """A select list. A SELECT cannot raise an error, so a row with no answer gets NULLs."""

    def answered(literal: Callable[[Place], Part]) -> Callable[[Place], Part]:
        return lambda place: NULL if has_no_answer(tree, place) else literal(place)

    def output(name: Sql, literal: Callable[[Place], Part]) -> Sql:
        if name == "p_positive" and tree.positive is None:
            return sql("NULL AS {}", name)
        return sql("\n  {} AS {}", tree_route(dialect, columns, tree, literal), name)

    answers = {name: answered(literal) for name, literal in answer_columns(dialect, tree).items()}
    if fits_a_case(dialect, len(tree.places) - 1):
        return [output(*each) for each in answers.items()]
    by_place = {name: list(map(literal, tree.places)) for name, literal in answers.items()}
    return [dialect.look_up(tree_route(dialect, columns, tree), by_place)]
