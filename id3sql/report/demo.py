"""What `demo` tells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from id3sql.evaluation.metrics import Evaluation
from id3sql.report.columns import aligned
from id3sql.report.text import tree_text
from id3sql.tree import Tree
from id3sql.tree.words import percent

_EXAMPLE = {
    "island": "Dream",
    "bill_length_mm": 49,
    "bill_depth_mm": 18,
    "flipper_length_mm": 195,
    "body_mass_g": 3700,
    "sex": "male",
    "year": 2009,
}


@dataclass(frozen=True, kw_only=True)
class Demo:
    database: str
    name: str
    """Of both the table and the model."""
    version: int
    rows: int
    tree: Tree
    scores_table: str
    scores: Sequence[Mapping[str, Any]]
    """The first few, each beside the true label."""
    evaluation: Evaluation

    def to_dict(self) -> dict[str, Any]:
        return {
            "database": self.database,
            "table": self.name,
            "model": self.name,
            "version": self.version,
            "rows": self.rows,
            "leaves": self.tree.leaves,
            "depth": self.tree.depth,
            "scores_table": self.scores_table,
            "scores": self.scores,
            "held_out_rows": self.evaluation.rows,
            "accuracy": self.evaluation.accuracy,
            "baseline": self.evaluation.baseline,
        }


def demo_text(demo: Demo, program: str, options: Sequence[str]) -> str:
    """The commands to try next start with `program`, and their `options` name the database."""
    name, tree, evaluation = demo.name, demo.tree, demo.evaluation
    scores = [
        (row["id"], row["prediction"], percent(row["confidence"]), row[tree.target])
        for row in demo.scores
    ]
    values = (f"{column}={value}" for column, value in _EXAMPLE.items() if column in tree.features)
    commands = [
        f"show {name} --format html -o penguins.html",
        f"predict {name} {' '.join(values)}",
        "import YOUR_FILE.csv",
    ]
    blocks = [
        f"1. {demo.rows} penguins are in the table {name} of {demo.database}.\n"
        "   Data: Kristen Gorman and Palmer Station LTER (CC0).",
        f"2. A tree, grown from GROUP BY counts of {tree.rows} of them and stored as the model"
        f" {name}:",
        indent(tree_text(tree), "   "),
        f"3. The database scored every row into {demo.scores_table}:",
        indent(aligned(("id", "prediction", "confidence", f"true {tree.target}"), scores), "   "),
        f"4. Accuracy on the {evaluation.rows} held-out rows: {percent(evaluation.accuracy, 1)}"
        f" (always guessing one {tree.target}: {percent(evaluation.baseline, 1)}).",
        "Try next:\n" + "\n".join(" ".join(["  ", program, each, *options]) for each in commands),
    ]
    return "\n\n".join(blocks)
