"""Runs and schedules for the terminal."""

from collections.abc import Sequence
from datetime import datetime

from id3sql.report.columns import aligned
from id3sql.scheduling.health import Health
from id3sql.store.runs import ScoringRun
from id3sql.store.schedules import Runner, Schedule
from id3sql.tree.words import printable, shortened

_SOURCE_LETTERS = 80


def run_text(run: ScoringRun) -> str:
    into, model = printable(run.scores_table), f"{run.model}@{run.version}"
    rows = f"{run.rows or 0:,} row{'s' * (run.rows != 1)}"
    changes = f"{run.rows_written or 0:,} added, changed or removed"
    lines = [f"Scored {rows} with {model} into {into}: {changes}."]
    return "\n".join([*lines, *(f"Warning: {printable(each)}" for each in run.warnings)])


def added_text(schedule: Schedule, trial: ScoringRun, reason: str) -> str:
    runner = f"An event in the database runs it, as {reason}. No process of yours is needed."
    if schedule.runner is Runner.WORKER:
        runner = (
            f"The worker runs it, as {reason}."
            " Keep `id3sql worker` running, or call `id3sql worker --once` from cron."
        )
    when = f"{schedule.timetable}, next at {moment_text(schedule.due_at)} UTC"
    return f"{run_text(trial)}\nAdded the schedule {schedule.name}: {when}.\n{runner}"


def runs_text(runs: Sequence[ScoringRun]) -> str:
    header = "started (UTC)", "seconds", "scores", "model", "runner", "rows", "changes", "outcome"
    rows = [
        (
            moment_text(run.started_at),
            run.ended_at and int(run.took.total_seconds()),
            run.scores_table,
            f"{run.model}@{run.version or '?'}",
            run.runner,
            None if run.rows is None else f"{run.rows:,}",
            None if run.rows_written is None else f"{run.rows_written:,}",
            _outcome_text(run),
        )
        for run in runs
    ]
    return aligned(header, rows) if rows else "There are no runs."


def _outcome_text(run: ScoringRun) -> str:
    if run.warnings:
        return f"{run.outcome}, with a warning: {' '.join(run.warnings)}"
    return f"{run.outcome}: {run.error}" if run.error else run.outcome


def schedules_text(schedules: Sequence[Schedule]) -> str:
    header = "name", "model", "source", "scores", "when", "runner", "checks", "next (UTC)"
    rows = [
        (
            each.name,
            each.reference,
            shortened(" ".join(each.source.split()), _SOURCE_LETTERS)
            + (f" where {each.where}" if each.where else "")
            + (f", changed by {each.updated_column}" if each.updated_column else ""),
            each.into,
            each.timetable,
            each.runner,
            ",".join(f"{name}={action}" for name, action in each.checks.items()) or "default",
            "paused" if each.paused else moment_text(each.due_at),
        )
        for each in schedules
    ]
    return aligned(header, rows) if rows else "There are no schedules."


def health_text(healths: Sequence[Health]) -> str:
    lines = []
    for health in healths:
        schedule = health.schedule
        fine = "paused" if schedule.paused else f"ok, next at {moment_text(schedule.due_at)} UTC"
        findings = [*(health.problems or [fine]), *(f"warning: {w}" for w in health.warnings)]
        lines += [printable(f"{schedule.name}: {each}") for each in findings]
    return "\n".join(lines) or "There are no schedules."


def moment_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"
