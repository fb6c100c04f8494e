"""Runs and schedules for the terminal."""

from collections.abc import Sequence
from datetime import datetime

from id3sql.report.columns import aligned
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Schedule
from id3sql.tree.words import printable


def run_text(run: ScoringRun) -> str:
    into, model = printable(run.scores_table), f"{run.model}@{run.version}"
    if run.error is not None:
        return f"The run of {model} into {into} ended as {run.outcome}: {printable(run.error)}"
    rows = f"{run.rows or 0:,} row{'s' * (run.rows != 1)}"
    return f"Scored {rows} with {model} into {into}: {run.rows_written or 0:,} written."


def runs_text(runs: Sequence[ScoringRun]) -> str:
    header = "started (UTC)", "seconds", "scores", "model", "runner", "rows", "written", "outcome"
    rows = [
        (
            moment_text(run.started_at),
            run.ended_at and int(run.took.total_seconds()),
            run.scores_table,
            f"{run.model}@{run.version or '?'}",
            run.runner,
            None if run.rows is None else f"{run.rows:,}",
            None if run.rows_written is None else f"{run.rows_written:,}",
            f"{run.outcome}: {run.error}" if run.error else run.outcome,
        )
        for run in runs
    ]
    return aligned(header, rows) if rows else "There are no runs."


def schedules_text(schedules: Sequence[Schedule]) -> str:
    header = "name", "model", "source", "scores", "when", "runner", "next (UTC)"
    rows = [
        (
            each.name,
            each.reference,
            each.source + (f" where {each.where}" if each.where else ""),
            each.into,
            each.timetable,
            each.runner,
            "paused" if each.paused else moment_text(each.due_at),
        )
        for each in schedules
    ]
    return aligned(header, rows) if rows else "There are no schedules."


def moment_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
