"""The steps that an event holds for a version, with its checks of what they were made for."""

from id3sql.engines.compose import case, sql, unless
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.scoring.baselines import Baselines
from id3sql.scoring.copies import schema_names
from id3sql.scoring.destination import SCORE_COLUMNS, check_fits, find_destination
from id3sql.scoring.event_body import EventBody
from id3sql.scoring.ownership import Claim
from id3sql.scoring.publishing import Publication
from id3sql.scoring.running import reading
from id3sql.scoring.steps import Action, Check, Steps
from id3sql.scoring.tally import training_tally
from id3sql.store import Store
from id3sql.table.source import is_query


def event_steps(
    store: Store, session: Session, body: EventBody, reference: str
) -> dict[int, Steps]:
    """By the version's number."""
    events, job, dialect = body.events, body.job, session.dialect
    version, tree = store.load_version(reference)
    source, words = job.table.source, dialect.tokenizer.names(job.table.where or "")
    if is_query(source):
        words |= dialect.tokenizer.names(source)
    # A SELECT has no definitions of its own, so those of all that it may name stand for them.
    # They are read first: after an ALTER in between, the event then fails and does not misread.
    tables = {
        *words,
        job.scores_name[-1],
        *([] if is_query(source) else [source, source.rpartition(".")[2]]),
    }
    definitions = events.definitions(session, schema_names(session, body.schedule), tables)
    with reading(session, job) as reader:
        destination = find_destination(session, job, reader.source, version.model)
        if not destination.exists:
            raise Id3sqlError(f"The scores table {job.into!r} was dropped. {body.mend}")
        Claim(store, session, session, job, version).check_table(destination, force=False)
        check_fits(job, destination, reader.source, tree)
        # An event cannot set its own baseline, and must not go on for ever without one.
        baseline = Baselines(store, session, job, version, tree).current(reader)
        key = (column.name for column in reader.source.key)
        read = {name.casefold() for name in (*words, *key, *tree.features, *SCORE_COLUMNS)}
        is_gone = f"The scores table {job.into!r} was dropped or replaced, or lost its comment."
        is_there = events.is_scores_table(destination.name, destination.comment)
        queries = [
            sql("SELECT {}", case([(unless(is_there), dialect.text(f"{is_gone} {body.mend}"))])),
            *events.changes([d for d in definitions if d.column.casefold() in read], body.mend),
        ]
        confirm = [Check(query, Action.FAIL) for query in queries]
        publication = Publication(reader, tree, version.number, destination)
        steps = publication.steps(
            baseline or training_tally(tree), job.checks, body.last_rows, confirm
        )
    # First too, so that a changed column is named, and not met as some error of SQL.
    return {version.number: [*confirm, *steps]}
