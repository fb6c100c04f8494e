"""A model's life: list, promote, roll back, retrain, set a threshold, diff, export and delete.

Where a function reads a stored training table, it looks in `db`: by default the store's database.
"""

import builtins
import json
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from id3sql.arguments import checked
from id3sql.counting.growth import Progress
from id3sql.counting.planner import DEFAULT_SERVER_MEMORY
from id3sql.display import Displayed
from id3sql.engines.database import Connectable
from id3sql.errors import Id3sqlError, InvalidModelError, RefusedError, UsageError
from id3sql.evaluation.comparison import Verdict
from id3sql.evaluation.diff import Difference
from id3sql.evaluation.relabelling import with_threshold
from id3sql.evaluation.stored import stored_evaluations
from id3sql.report.formats import render
from id3sql.report.models import verdict_text
from id3sql.scheduling.events import changing_schedules, syncing_events
from id3sql.store import Model, Store, Version
from id3sql.store import versions as stored
from id3sql.store.names import Reference, check_name
from id3sql.store.schedules import versions_in_use
from id3sql.store.versions import Models, model_lock
from id3sql.table import Table
from id3sql.table.reader import DEFAULT_CONNECTIONS
from id3sql.table.weights import weigh_as
from id3sql.tree import Tree, Value
from id3sql.workflows.gate import judge, training_table
from id3sql.workflows.training import train

__all__ = [
    "Promotion",
    "PromotionRefusedError",
    "delete",
    "diff",
    "export_file",
    "import_file",
    "list",
    "promote",
    "retrain",
    "rollback",
    "threshold",
]
_MAX_ROWS = 2**63 - 1


@dataclass(frozen=True)
class Promotion(Displayed):
    """A move of the live pointer, made or only considered."""

    version: Version
    previous: Version
    """The version that was live when it began."""
    verdict: Verdict | None = None
    """None where the gate was not asked."""

    def __str__(self) -> str:
        version, previous = self.version, self.previous
        verb = "is now" if version.is_live else "would go"
        outcome = f"{version} {verb} live, in place of {previous}."
        if version.number == previous.number:
            outcome = f"{version} is live already."
        elif self.verdict and self.verdict.objection:
            outcome = self.verdict.objection
        return f"{self.figures}\n\n{outcome}".lstrip()

    @property
    def figures(self) -> str:
        names = str(self.previous), str(self.version)
        return "" if self.verdict is None else verdict_text(self.verdict, *names)

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.version.model,
            "version": self.version.number,
            "live": self.version.is_live,
            "previous_version": self.previous.number,
            **(self.verdict or Verdict()).to_dict(),
        }


class PromotionRefusedError(RefusedError):
    """The gate kept a version from going live. `promotion` has its figures."""

    def __init__(self, message: str, promotion: Promotion) -> None:
        super().__init__(message)
        self.promotion = promotion


@checked
def list(store: Store, model: str | None = None) -> Models:
    """All models, or the one that is named, each with its versions."""
    by_model = groupby(store.versions(model), key=lambda version: version.model)
    return Models(Model(name, tuple(versions)) for name, versions in by_model)


@checked
def promote(
    store: Store,
    reference: str,
    table: Table | None = None,
    *,
    db: "Connectable | None" = None,
    force: bool = False,
    dry_run: bool = False,
    connections: int = DEFAULT_CONNECTIONS,
    server_memory: int = DEFAULT_SERVER_MEMORY,
) -> Promotion:
    """Make a version live, unless it is clearly worse. A bare name means the latest version.

    `table` has labelled rows to compare on, in place of the training table. `connections` and
    `server_memory` are as in training.
    """
    parsed = Reference.parse(reference)
    wanted = store.version(f"{reference}@latest" if parsed.version is None else reference)
    with store.session() as session, model_lock(session, wanted.model):
        promotion = Promotion(store.version(str(wanted)), store.version(wanted.model))
        if promotion.version.is_live:
            return promotion
        candidate = store.load(str(wanted))  # even when forced: a damaged one must not go live
        if not force:
            live = store.load(str(promotion.previous))
            limits = {"connections": connections, "server_memory": server_memory}
            verdict = judge(live, candidate, db or store.database, table, **limits)
            promotion = replace(promotion, verdict=verdict)
            if verdict.objection is not None:
                raise PromotionRefusedError(
                    f"{wanted} is kept, but {promotion.previous} stays live. {verdict.objection}"
                    f" To promote it all the same: id3sql models promote {wanted.quoted} --force",
                    promotion,
                )
        if store.version(wanted.model) != promotion.previous:  # the lock was lost while idle
            raise Id3sqlError(f"Another process has changed {wanted.model!r}. Run it again.")
        if dry_run:
            return promotion
        with syncing_events(store, wanted.model, wanted.number):
            session.atomically(lambda: stored.push_live(session, wanted.model, wanted.number))
    return replace(promotion, version=replace(wanted, is_live=True))


@checked
def rollback(store: Store, model: str) -> Promotion:
    """Return to the version that was live before this one. Each call goes one further back."""
    if Reference.parse(model).version is not None:
        raise UsageError(
            "A rollback takes a model's name, with no version."
            " To go to a version of your choice, promote it."
        )
    store.version(model)
    with store.session() as session, model_lock(session, model):
        live = store.version(model)
        if (number := stored.live_before(session, live)) is None:
            raise Id3sqlError(
                f"No stored version was live before {live}. To go to another one, promote it."
            )
        earlier, _ = store.load_version(f"{model}@{number}")
        with syncing_events(store, model, earlier.number):
            session.atomically(lambda: stored.return_to(session, model, earlier.number))
    return Promotion(replace(earlier, is_live=True), live)


@checked
def retrain(
    store: Store,
    reference: str,
    table: Table | None = None,
    *,
    db: "Connectable | None" = None,
    force: bool = False,
    progress: Progress | None = None,
    connections: int = DEFAULT_CONNECTIONS,
    server_memory: int = DEFAULT_SERVER_MEMORY,
) -> Promotion:
    """Train again on a version's source, filter and key, with its settings; save; `promote`."""
    version, tree = store.load_version(reference)
    if (origin := tree.training.origin) is None:
        raise Id3sqlError(
            f"{version} has no training table, as it was imported or trained on a frame."
            " Name a version that was trained on a table, or use `id3sql train`."
        )
    store.prepare(version.model)
    if table is not None:
        table.count("1 = 0")  # a wrong table is reported before the training, not after
    source = training_table(db or store.database, origin)
    limits = {"connections": connections, "server_memory": server_memory}
    options: dict[str, Any] = {**tree.settings.to_dict(), **limits}
    fresh = train(source, tree.target, progress=progress, **options)
    saved = f"{version.model}@{store.save(version.model, fresh)}"
    if progress is not None:
        progress("Comparing with the live version", None)
    return promote(store, saved, table, db=db, force=force, dry_run=False, **limits)


@checked
def threshold(
    store: Store, reference: str, probability: float, *, positive: Value | None = None
) -> Version:
    """Save a version with another threshold as the next one, which waits for its promotion."""
    version, tree = store.load_version(reference)
    if not (isinstance(probability, Real) and 0 < float(probability) < 1):
        raise UsageError("A threshold is a probability between 0 and 1, such as 0.2.")
    number = store.save(version.model, with_threshold(tree, probability, positive))
    return store.version(f"{version.model}@{number}")


@checked
def diff(
    store: Store,
    reference: str,
    other: str | None = None,
    table: Table | None = None,
    *,
    db: "Connectable | None" = None,
    connections: int = DEFAULT_CONNECTIONS,
) -> Difference:
    """Which rules differ between two versions, and how many rows change prediction.

    One reference is compared with the live version. A bare name compares the live version with
    the latest or, if they are one, with the one before it. Rows are counted in `table`, by
    default the training table.
    """
    names = (reference, other) if other is not None else _pair_for(store, reference)
    (first, old), (second, new) = map(store.load_version, names)
    difference = Difference.of(old, new, (str(first), str(second)))
    if table is not None:
        return _with_answers(difference, table, old, new, connections)
    if (origin := new.training.origin or old.training.origin) is None:
        return replace(
            difference, note="Neither version has a training table. Name one with --table."
        )
    try:
        source = training_table(db or store.database, origin)
        return _with_answers(difference, source, old, new, connections)
    except Id3sqlError as error:
        return replace(difference, note=f"{error} Name another table with --table.")


@checked
def delete(store: Store, reference: str, *, all_versions: bool = False) -> builtins.list[Version]:
    """Delete a version that is not in use or, with `all_versions`, a whole model."""
    parsed = Reference.parse(reference)
    if all_versions == (parsed.version is not None):
        raise UsageError(
            "Name one version, as in churn@3, or give a model's name and --all to delete all of it."
        )
    store.versions(parsed.model)
    with store.session() as session, model_lock(session, parsed.model), changing_schedules(session):

        def remove() -> builtins.list[Version]:
            stored.hold_model(session, parsed.model)
            if all_versions:
                doomed = stored.versions_of(session, parsed.model)
            else:
                doomed = [stored.find_version(session, parsed)]
            in_use = versions_in_use(session, parsed.model)
            for version in doomed:
                if version.is_live and not all_versions:
                    raise RefusedError(
                        f"{version} is live. Promote another version or roll back first,"
                        " or delete the whole model with --all."
                    )
                if version.number in in_use:
                    raise RefusedError(
                        f"{version} is in use by the schedule {in_use[version.number]!r}."
                        " Remove that first, with `id3sql schedule remove`."
                    )
                stored.remove_version(session, version)
            return doomed

        return session.atomically(remove)


def _pair_for(store: Store, reference: str) -> tuple[str, str]:
    parsed = Reference.parse(reference)
    live = store.version(parsed.model)
    other = store.version(f"{reference}@latest" if parsed.version is None else reference)
    if other.number != live.number:
        return str(live), str(other)
    with store.database.session() as session:
        before = stored.live_before(session, live)
    older = [each.number for each in store.versions(live.model) if each.number < live.number]
    if before is None and not older:
        raise Id3sqlError(f"There is no version before {live}. Name two versions to compare.")
    return f"{live.model}@{before or older[-1]}", str(live)


def _with_answers(
    difference: Difference, table: Table, old: Tree, new: Tree, connections: int
) -> Difference:
    with table.open(connections) as reader:
        weigh_as(reader, new)
        return difference.counted(reader, table.source, old, new)


@checked
def export_file(store: Store, reference: str, path: str | PathLike[str]) -> Version:
    """Write a version as JSON. The file holds no SQL, and does not name the training table."""
    version, tree = store.load_version(reference)
    Path(path).write_text(render(tree, "json") + "\n", encoding="utf-8")
    return version


@checked
def import_file(store: Store, path: str | PathLike[str], name: str | None = None) -> Version:
    """Validate an exported model, and save it as the next version of `name` or the file's stem."""
    path = Path(path)
    name = path.stem if name is None else name
    check_name(name)
    tree = _read(path)
    return store.version(f"{name}@{store.save(name, tree)}")


def _read(path: Path) -> Tree:
    content = path.read_bytes()
    try:
        document = json.loads(content)
    except (RecursionError, ValueError) as error:
        raise Id3sqlError(f"{path} is not JSON: {error}. Use `models export`.") from None
    tree = Tree.from_dict(document)
    stored_evaluations(tree)
    try:
        # What cannot be written out and read again could never be loaded.
        Tree.from_dict(json.loads(render(tree, "json").encode()))
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise InvalidModelError(error) from None
    if tree.rows > _MAX_ROWS:
        raise InvalidModelError("its counts are too large")
    return tree
