"""A scores table belongs to its name, model and source, and to any schedule that fills it."""

from dataclasses import dataclass

from id3sql.engines.backend import catalog_of
from id3sql.engines.session import Session
from id3sql.errors import RefusedError
from id3sql.scoring.checks import MIN_ROWS
from id3sql.scoring.destination import Destination
from id3sql.scoring.job import ScoringJob
from id3sql.store import Store, Version
from id3sql.store.baselines import baselines_in
from id3sql.store.owners import Owner, find_owner
from id3sql.store.runs import RunLog
from id3sql.store.schedules import Schedule, schedule_into
from id3sql.store.tables import digest
from id3sql.table.source import describe, is_query, source_title


@dataclass(frozen=True, slots=True)
class Claim:
    """A job's claim to write its scores table with a version."""

    store: Store
    session: Session
    store_session: Session
    job: ScoringJob
    version: Version

    def check_schedule(self, reference: str, force: bool) -> None:
        """A run by hand may do a schedule's work early, but must not undo it."""
        job = self.job
        if (schedule := schedule_into(self.store_session, job.destination)) is None:
            return
        fills = f"The schedule {schedule.name!r} fills {job.into!r}"
        if schedule.model != self.version.model:
            raise RefusedError(
                f"{fills} with the model {schedule.model!r}."
                f" {job.elsewhere}, or remove the schedule."
            )
        if not force and (how := self._departure(schedule, reference)):
            raise RefusedError(
                f"{fills} {how}, so this run would replace its scores. {job.elsewhere},"
                f" or {job.override} to replace them until the schedule's next run."
            )

    def check_table(self, destination: Destination, force: bool) -> Owner | None:
        """Gives the owner to store once the scores are published, if that is news."""
        job, stored = self.job, find_owner(self.store_session, self.job.destination)
        if destination.exists and not force and (problem := self._problem(destination, stored)):
            raise RefusedError(
                f"{job.into!r} {problem}, so it is left alone. {job.elsewhere},"
                f" or {job.override} to replace its scores."
            )
        # Scores that are forced on a schedule's table only last until its next run.
        schedule = schedule_into(self.store_session, job.destination) if force else None
        source = job.source_name(self.session, schedule.source if schedule else job.table.source)
        name = catalog_of(self.session).full_name(destination.name)[-1]
        owner = Owner(job.destination, name, destination.mark, self.version.model, source)
        return None if owner == stored else owner

    def _problem(self, destination: Destination, stored: Owner | None) -> str | None:
        job, model = self.job, self.version.model
        if stored is None or not self._is_about(stored, destination):
            if destination.mark == job.mark(self.session, model):
                return None
            return "holds scores that were written under another name, model or source"
        if stored.model != model:
            return f"holds the scores of the model {stored.model!r}"
        if stored.source is None:
            return None if self._has_run_before() else "may hold the scores of another source"
        # Revision 0003 stored a schedule's source as it was typed.
        is_as_typed = not stored.mark and stored.source == job.table.source
        if is_as_typed or stored.source == job.source_name(self.session, job.table.source):
            return None
        theirs = "another SELECT" if is_query(stored.source) else repr(stored.source)
        return f"holds the scores of {theirs}"

    def _is_about(self, stored: Owner, destination: Destination) -> bool:
        """Not if another table has taken the name, or has the same one in another case."""
        names = tuple(stored.scores_table.split(".")), tuple(destination.name[-1].split("."))
        theirs, ours = (catalog_of(self.session).full_name(name)[-1] for name in names)
        return stored.mark == destination.mark and theirs == ours

    def _has_run_before(self) -> bool:
        """Whether it left a baseline, or the table's runs were all too small to leave one."""
        job, version = self.job, self.version
        scopes = {
            digest(job.destination, job.table.source, where, version.model)
            for where in (job.table.where, version.where, None)
        }
        last_rows = self.store_session.value(
            RunLog(self.store_session.dialect, job.destination).last_rows
        )
        is_small = last_rows is not None and last_rows < MIN_ROWS
        return is_small or any(baselines_in(self.store_session, scope) for scope in scopes)

    def _departure(self, schedule: Schedule, reference: str) -> str | None:
        """What the schedule does that this run would not."""
        table = self.job.table
        if table.source != schedule.source:
            return f"from {source_title(schedule.source)}"
        if table.where != schedule.where:
            return f"from the rows where {schedule.where!r}" if schedule.where else "from all rows"
        if table.given_key != schedule.key:
            key, its_key = (
                [column.name for column in describe(self.session, table.source, (), given).key]
                for given in (table.given_key, schedule.key)
            )
            if key != its_key:
                return f"by the key ({', '.join(its_key)})"
        if reference != schedule.reference:
            its_version = self.store.version(schedule.reference)
            if its_version.number != self.version.number:
                return f"with {its_version}"
        return None
