"""What `train --dry-run` tells."""

from collections.abc import Mapping
from dataclasses import dataclass

from id3sql.report.columns import aligned
from id3sql.report.labels import counted
from id3sql.tree.words import printable


@dataclass(frozen=True, kw_only=True)
class TrainingPlan:
    """What `train` would do with the same arguments."""

    rows: int
    target: str
    class_count: int
    columns: Mapping[str, str]
    """How each candidate column would be split."""
    left_out: Mapping[str, str]
    counting_path: str
    reason: str
    connections: int
    server_memory: int
    """In bytes; 0 where the engine manages its own."""
    grants: tuple[str, ...]


def plan_text(plan: TrainingPlan) -> str:
    uses = [*plan.columns.items(), *((c, f"left out: {why}") for c, why in plan.left_out.items())]
    memory = "the engine's own, for a query or a temporary table"
    if plan.server_memory:
        memory = f"up to {plan.server_memory / 2**20:,.0f} MB"
    return "\n".join(
        [
            f"Would train on {counted(plan.rows, 'row')} to predict {printable(plan.target)},"
            f" of {counted(plan.class_count, 'class', 'classes')}.\n",
            aligned(("column", "use"), [(printable(name), use) for name, use in uses]) + "\n",
            f"Counting path:  {plan.counting_path} ({plan.reason})",
            f"Connections:    {plan.connections}",
            f"Server memory:  {memory}",
            f"Grants:         {'; '.join(map(printable, plan.grants))}",
        ]
    )
