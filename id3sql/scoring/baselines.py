"""Which summary a version's runs are compared with.

Ordinary runs never move a baseline, so that slow decay trips the checks in the end.
"""

from dataclasses import asdict, dataclass, replace

from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.scoring.checks import MIN_ROWS, passes
from id3sql.scoring.job import ScoringJob
from id3sql.scoring.summary import RunSummary, measure, training_summary
from id3sql.store import Store, Version
from id3sql.store.baselines import StoredBaseline, baselines_in, save_baseline
from id3sql.table.holdout import is_training_source
from id3sql.table.reader import Reader
from id3sql.tree import Tree


@dataclass(frozen=True, slots=True)
class Baselines:
    """Those of one version on one job."""

    store: Store
    store_session: Session
    """A session on the store."""
    job: ScoringJob
    version: Version
    tree: Tree

    def current(self, reader: Reader) -> RunSummary | None:
        """None where nothing says yet what this source's rows are like."""
        stored = baselines_in(self.store_session, self._scope)
        for each in stored:
            if each.version == self.version.number:
                return RunSummary(**each.summary)
        is_outdated = any(e.accepted and e.set_at >= self.version.created_at for e in stored)
        trained = training_summary(self.tree)
        if self._is_on_training_rows and trained.predicted and not is_outdated:
            return trained
        if not stored:
            return None
        if (carried := self._carried_over(reader, stored[-1])) is None:
            return trained if trained.predicted else None
        self.keep(carried)
        return carried

    def keep(self, summary: RunSummary, *, accepted: bool = False) -> None:
        """Unless accepted, only a version's first is kept. A few rows make no baseline."""
        if summary.rows >= MIN_ROWS:
            save_baseline(
                self.store_session, self._scope, self.version, asdict(summary), accepted=accepted
            )

    @property
    def _scope(self) -> str:
        return self.job.scope(self.version.model)

    @property
    def _is_on_training_rows(self) -> bool:
        origin, table = self.tree.training.origin, self.job.table
        is_same = is_training_source(self.tree, table.source)
        return origin is not None and is_same and origin.where == table.where

    def _carried_over(self, reader: Reader, earlier: StoredBaseline) -> RunSummary | None:
        """This version's summary of today's rows, if another version vouches for them."""
        try:
            voucher = self.store.load(f"{self.version.model}@{earlier.version}")
            reader.source.columns_for(voucher)
        except DatabaseError:
            raise
        except Id3sqlError:  # it was deleted, or the source has lost one of its columns
            return None
        if not passes(reader, voucher, measure(reader, voucher), RunSummary(**earlier.summary)):
            return None
        summary = measure(reader, self.tree)
        # Nobody vouches for the columns that only this version reads, so training has to.
        trained = training_summary(self.tree)
        unseen = {
            name: trained.unseen.get(name, 0) * summary.rows // trained.rows
            for name in summary.unseen
            if name not in voucher.features
        }
        carried = replace(summary, unseen={**summary.unseen, **unseen})
        is_sound = summary.rows >= MIN_ROWS and passes(reader, self.tree, summary, carried)
        return carried if is_sound else None
