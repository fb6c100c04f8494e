"""Where models are kept."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import false, insert, select, update

from id3sql.arguments import checked
from id3sql.engines.database import Connectable, Database
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, UsageError, check_known
from id3sql.store import revisions
from id3sql.store.names import Reference, check_name
from id3sql.store.revisions import problems
from id3sql.store.tables import models, segment_figures
from id3sql.store.tree_rows import add_missing_segments, read_tree, tree_rows, write_rows
from id3sql.store.versions import (
    Version,
    all_versions,
    claim_number,
    find_version,
    no_such_model,
    versions_of,
)
from id3sql.tree import Tree


class Store:
    """Models and their versions, in the `id3sql_` tables of a database.

    The first save creates the tables. Reading needs only SELECT, and never creates anything.
    """

    def __init__(self, db: Connectable) -> None:
        self.database = Database.of(db)
        if not self.database.backend.session.has_transactions:
            raise UsageError(
                f"{self.database.address} cannot hold models. Keep them in another database"
                " with --store, such as --store sqlite:///models.db."
            )

    def __repr__(self) -> str:
        return f"Store({self.database.address!r})"

    @checked
    def prepare(self, name: str) -> None:
        """Fail now, and not after training, if a model could not be saved. It creates nothing."""
        check_name(name)
        if not self.database.connector.exists():
            return
        with self.database.session() as session:
            with _offering_another_store(session):
                session.check_can_write()
                revision = revisions.current_revision(session)
            if revision is None:
                revisions.check_can_create(session)
                return
            _bring_up_to_date(session, create=False)
            with _offering_another_store(session):
                session.run(update(models).where(false()).values(last_version=0))
                nothing = select(segment_figures).where(false())
                session.run(insert(segment_figures).from_select([*segment_figures.c], nothing))

    @checked
    def save(self, name: str, tree: Tree) -> int:
        """Add a version, and give its number. A model's first goes live; later ones wait."""
        check_name(name)
        rows = tree_rows(tree)
        with self.session(create=True) as session:

            def write() -> int:
                number = claim_number(session, name)
                write_rows(session, name, number, rows)
                return number

            return session.atomically(write)

    @checked
    def load(self, reference: str) -> Tree:
        """The tree of `churn` (the live version), `churn@3` or `churn@latest`."""
        return self.load_version(reference)[1]

    @checked
    def load_version(self, reference: str) -> tuple[Version, Tree]:
        """A tree and the version that it is, read in one state."""
        parsed = Reference.parse(reference)
        with self._reading(parsed.model) as session, session.snapshot():
            version = find_version(session, parsed)
            return version, read_tree(session, version)

    @checked
    def version(self, reference: str) -> Version:
        """The version that a reference means at present."""
        parsed = Reference.parse(reference)
        with self._reading(parsed.model) as session:
            return find_version(session, parsed)

    @checked
    def versions(self, model: str | None = None) -> list[Version]:
        """The versions of one model or of all, by name and then oldest first."""
        if model is not None:
            with self._reading(model) as session:
                return versions_of(session, model)
        with self.database.session() as session:
            return all_versions(session) if revisions.current_revision(session) else []

    def check(self) -> str:
        """Fail unless the store is there, whole and up to date. Gives its revision."""
        with self.database.session() as session:
            if found := problems(session):
                address = self.database.address
                raise Id3sqlError(f"The store in {address} is not ready. {' '.join(found)}")
        return revisions.head()

    def upgrade(self) -> str | None:
        """Create the tables or bring them up to date. Gives the revision that they were at."""
        with self.database.session(create=True) as session:
            if (revision := _bring_up_to_date(session, create=True)) == revisions.head():
                add_missing_segments(session)  # a DBA's script cannot work them out
            return revision

    def upgrade_sql(self, since: str | None = None) -> str:
        """What `upgrade` would run on a store at this revision, or on none. It does not connect."""
        from id3sql.store.migrating import revisions_as_sql

        check_known("revision", [] if since is None else [since], revisions.known_revisions())
        return revisions_as_sql(self.database.connector.name, since)

    @contextmanager
    def session(self, *, create: bool = False) -> Iterator[Session]:
        """A session on an up-to-date store. Without `create` there must be a store already."""
        with self.database.session(create=create) as session:
            _bring_up_to_date(session, create=create)
            session.reconnects = True  # it lies idle while rows are scored or compared
            yield session

    @contextmanager
    def monitoring_session(self) -> Iterator[Session]:
        """For reading runs and schedules, which needs no upgrade once their tables are there."""
        with self.database.session() as session:
            if (revisions.current_revision(session) or "") < revisions.FIRST_WITH_RUNS:
                _bring_up_to_date(session, create=False)
            yield session

    @contextmanager
    def _reading(self, model: str) -> Iterator[Session]:
        """No revision has changed the tables of models, so an older store is read as it is."""
        with self.database.session() as session:
            if revisions.current_revision(session) is None:
                raise no_such_model(session, model, [])
            yield session


@contextmanager
def _offering_another_store(session: Session) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise error.reworded(
            f"Cannot save models in {session.connector.address}. {revisions.ANOTHER_STORE} Saving"
            f" here needs SELECT, INSERT and UPDATE on the id3sql_ tables: {error}"
        ) from None


def _bring_up_to_date(session: Session, *, create: bool) -> str | None:
    revision = revisions.current_revision(session)
    if revision is None and not create:
        raise Id3sqlError(
            f"There are no models in {session.connector.address}."
            " Train one, or check --db and --store."
        )
    if revision != revisions.head():
        from id3sql.store.migrating import upgrade

        upgrade(session)
        if revision is not None:
            add_missing_segments(session)
    return revision
