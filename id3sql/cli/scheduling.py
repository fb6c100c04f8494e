"""`schedule` and `worker`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import id3sql
from id3sql.cli.common import (
    Common,
    KeyColumns,
    Model,
    Source,
    Where,
    command,
    group,
    listed,
    note,
    pair,
)

if TYPE_CHECKING:
    from id3sql.scheduling.worker import Tick

schedule = group("Score on a timetable, and see how the runs went.")
app = group()

Into = Annotated[str, Option(metavar="SCORES", help="The table of scores, which id3sql creates.")]
Checks = Annotated[
    list[str] | None,
    Option(
        "--check",
        metavar="CHECK=ACTION",
        help="Set shrink, unseen or mix to refuse (the default), warn or off. Repeatable.",
    ),
]
UpdatedColumn = Annotated[
    str | None,
    Option(metavar="COL", help="Read only the rows in which this time has moved on, most runs."),
]
Reasons = Annotated[
    int | None,
    Option(metavar="N", help="Add N columns with what raised each row's probability most."),
]
Name = Annotated[str, Argument(metavar="NAME", help="A schedule's name.")]
AnyName = Annotated[str | None, Argument(metavar="NAME", help="One schedule. Default: all.")]


def check_choices(options: list[str] | None) -> dict[str, str]:
    return dict(pair(item, "--check", "mix=warn") for item in listed(options))


@command(schedule)
def add(
    common: Common,
    model: Model,
    source: Source,
    into: Into,
    every: Annotated[
        str | None, Option(metavar="TIME", help="How often, such as 10s, 15m, 6h, 1d or 1w.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="HH:MM", help="With whole days: the time of day. Default: now.")
    ] = None,
    cron: Annotated[
        str | None, Option(metavar="EXPR", help="In place of --every, such as '30 2 * * 1-5'.")
    ] = None,
    time_zone: Annotated[
        str,
        Option("--time-zone", "--timezone", metavar="ZONE", help="Such as Europe/Berlin."),
    ] = "UTC",
    runner: Annotated[
        str | None,
        Option(metavar="event|worker", help="Default: an event where the server can run one."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Default: the name of the scores table.")
    ] = None,
    key: KeyColumns = None,
    where: Where = None,
    checks: Checks = None,
    updated_column: UpdatedColumn = None,
    reasons: Reasons = None,
) -> None:
    """Score now, and then again on a timetable.

    Example: id3sql schedule add churn customers --into churn_scores --every 1d --at 02:30
    """
    when: dict[str, Any] = {"every": every, "at": at, "cron": cron, "time_zone": time_zone}
    table = common.table(source, where, key)
    added = id3sql.schedules.add(
        common.store(),
        model,
        table,
        into=into,
        runner=runner,
        name=name,
        check=check_choices(checks),
        updated_column=updated_column,
        reasons=reasons,
        **when,
    )
    common.print(
        lambda: added.schedule.to_dict() | {"reason": added.reason, "trial": added.trial.to_dict()},
        added.__str__,
    )


@command(schedule, "list")
def list_schedules(common: Common) -> None:
    """List the schedules, each with its next run.

    Example: id3sql schedule list
    """

    found = id3sql.schedules.list(common.store())
    common.print(lambda: {"schedules": [each.to_dict() for each in found]}, found.__str__)


@command(schedule)
def runs(
    common: Common,
    name: AnyName = None,
    limit: Annotated[int, Option(metavar="N", help="The most runs to list.")] = 20,
) -> None:
    """List the latest runs, those of `score` too, newest first.

    Example: id3sql schedule runs churn_scores
    """

    found = id3sql.schedules.runs(common.store(), name, limit=limit)
    common.print(lambda: {"runs": [each.to_dict() for each in found]}, found.__str__)


@command(schedule)
def check(
    common: Common,
    name: AnyName = None,
    grace: Annotated[
        str | None,
        Option(metavar="TIME", help="How late a run may be. Default: one period, up to 1h."),
    ] = None,
) -> None:
    """Exit with 1 if a schedule's last run went wrong, or it is overdue or cannot run.

    Example: id3sql schedule check --grace 30m
    """

    found = id3sql.schedules.check(common.store(), name, db=common.db, grace=grace)
    is_well = all(each.ok for each in found)
    common.print(
        lambda: {"ok": is_well, "schedules": [each.to_dict() for each in found]},
        found.__str__,
    )
    raise Exit(0 if is_well else 1)


@command(schedule)
def pause(common: Common, name: Name) -> None:
    """Start no more runs until the schedule is resumed.

    Example: id3sql schedule pause churn_scores
    """
    paused = id3sql.schedules.pause(common.store(), name)
    common.print(paused.to_dict, lambda: f"Paused {name}. To go on: {paused.resume_command}")


@command(schedule)
def resume(
    common: Common,
    name: Name,
    accept: Annotated[
        bool, Option("--accept", help="Publish though a check refuses, and reset the baseline.")
    ] = False,
) -> None:
    """Run a schedule now and set it going again, with its event made afresh.

    Example: id3sql schedule resume churn_scores --accept
    """
    from id3sql.report.runs import run_text

    run = id3sql.schedules.resume(common.store(), name, db=common.db, accept=accept)
    common.print(run.to_dict, lambda: f"{run_text(run)}\nResumed {name}.")


@command(schedule)
def remove(common: Common, name: Name) -> None:
    """Remove a schedule and its event. The scores table stays.

    Example: id3sql schedule remove churn_scores
    """
    removed = id3sql.schedules.remove(common.store(), name)
    common.print(removed.to_dict, lambda: f"Removed {name}. Its scores stay.")


@command(app)
def worker(
    common: Common,
    once: Annotated[
        bool, Option("--once", help="Run what is due and exit, for cron or Airflow.")
    ] = False,
) -> None:
    """Run the schedules of a database that no event runs.

    Example: id3sql worker --once
    """
    from id3sql.scoring.job import place_of
    from id3sql.store.schedules import Runner

    store = common.store()
    place = place_of(common.table("").database, store)
    for other in id3sql.schedules.list(store):
        if other.database != place and other.runner is Runner.WORKER:
            its_place = other.database or store.database.address
            note(f"{other.name} is left to a worker whose --db is {its_place}.")
    if not once:
        id3sql.schedules.work(store, common.url, lambda tick: note(_tick_text(tick)))
    ticks = id3sql.schedules.run_due(store, common.url)
    common.print(
        lambda: {"ticks": [each.to_dict() for each in ticks]},
        lambda: "\n".join(map(_tick_text, ticks)) or "Nothing is due.",
    )
    raise Exit(min((each.error.exit_code for each in ticks if each.error), default=0))


def _tick_text(tick: "Tick") -> str:
    from id3sql.report.runs import run_text
    from id3sql.tree.words import printable

    words = run_text(tick.run) if tick.run else printable(f"Error: {tick.error}")
    return f"{printable(tick.schedule)}: {words}" if tick.schedule else words
