"""The main job from end to end, on the bundled penguins."""

from __future__ import annotations

from importlib.resources import as_file, files
from itertools import count
from pathlib import Path
from typing import Any

import id3sql
from id3sql.engines.database import Connectable, Database
from id3sql.files import FileOptions, TypedFile
from id3sql.report.demo import Demo
from id3sql.table.marks import scores_mark
from id3sql.table.source import find_table

EMBEDDED = "sqlite:///id3sql-demo.db"

_NAME = "demo_penguins"
_TARGET = "species"
_SETTINGS: dict[str, Any] = {"holdout": 0.2, "max_depth": 3}
_SCORES_SHOWN = 5


def run_demo(db: Connectable = EMBEDDED, store_db: Connectable | None = None) -> Demo:
    """It replaces nothing: what an earlier demo left is used again, and other names are avoided."""
    database = Database.of(db)
    store = id3sql.Store(store_db or database)
    with as_file(files("id3sql.data") / "penguins.csv") as path:
        name = _load(path, database, store)
    table = id3sql.Table(database, name)
    tree = id3sql.train(table, _TARGET, **_SETTINGS)
    version = _saved(store, name, tree)
    scores_table = _scores_name(name)
    id3sql.score(store, f"{name}@{version}", table, into=scores_table)
    first_rows = f"id <= {_SCORES_SHOWN}"
    truth = {row["id"]: row[_TARGET] for row in table.rows(where=first_rows)}
    scores = id3sql.Table(database, scores_table, where=first_rows)
    shown = [
        row | {_TARGET: truth[row["id"]]} for row in scores.rows("id", "prediction", "confidence")
    ]
    evaluation = id3sql.evaluate(tree, table, held_out=True)
    assert isinstance(evaluation, id3sql.Evaluation)
    return Demo(
        database=database.address,
        name=name,
        version=version,
        rows=table.count(),
        tree=tree,
        scores_table=scores_table,
        scores=sorted(shown, key=lambda row: row["id"]),
        evaluation=evaluation,
    )


def _load(path: Path, database: Database, store: id3sql.Store) -> str:
    """Gives the first name under which nothing of the user's stands, with the penguins in it."""
    store.upgrade()
    models = {version.model for version in store.versions()}
    for number in count(1):
        name = _NAME if number == 1 else f"{_NAME}_{number}"
        with database.session(create=True) as session:
            has_table, has_scores = (
                find_table(session, each)[1] is not None for each in (name, _scores_name(name))
            )
            are_scores = has_scores and scores_mark(session, (_scores_name(name),)) is not None
        is_demo_model = name in models and _is_demo_tree(store.load(name), name)
        if (name in models and not is_demo_model) or (
            has_scores and not (is_demo_model and are_scores)
        ):
            continue
        if not has_table:
            id3sql.import_file(path, database, name)
            break
        if _holds_the_file(id3sql.Table(database, name), path):
            break
    return name


def _is_demo_tree(tree: id3sql.Tree, name: str) -> bool:
    origin = tree.training.origin
    is_from_table = origin is not None and (origin.source, origin.where) == (name, None)
    return is_from_table and (tree.target, tree.settings) == (
        _TARGET,
        id3sql.Settings.of(_SETTINGS).for_task("classification"),
    )


def _holds_the_file(table: id3sql.Table, path: Path) -> bool:
    file = TypedFile(path, FileOptions())
    names = [column.name for column in file.columns]
    if (table.columns, table.key) != (names, list(file.key)) or table.count() != file.rows:
        return False
    batches = file.batches([lambda value: value] * len(names))
    rows = {row for columns in batches for row in zip(*columns, strict=True)}
    return rows == {tuple(row.values()) for row in table.rows()}


def _saved(store: id3sql.Store, name: str, tree: id3sql.Tree) -> int:
    """The version that holds this tree, which a repeated demo does not add again."""
    for version in store.versions():
        if version.model == name and store.load(str(version)).root == tree.root:
            return version.number
    return store.save(name, tree)


def _scores_name(name: str) -> str:
    return f"{name}_scores"
