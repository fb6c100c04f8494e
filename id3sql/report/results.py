"""Which renderer each result has."""

from collections.abc import Callable
from typing import Any

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.evaluation.diff import Difference
from id3sql.evaluation.drift import Drift
from id3sql.evaluation.metrics import Evaluation
from id3sql.report.evaluation import drift_text, evaluation_text
from id3sql.report.importing import Import, import_text
from id3sql.report.models import difference_text, models_text
from id3sql.report.runs import health_text, run_text, runs_text, schedules_text
from id3sql.report.segments import segments_text
from id3sql.report.summary import TrainingPlan, plan_text
from id3sql.scheduling.health import Healths
from id3sql.store.runs import Runs, ScoringRun
from id3sql.store.schedules import Schedules
from id3sql.store.versions import Models
from id3sql.tree.segments import Segments

_RENDERERS: dict[type, Callable[[Any], str]] = {
    Difference: difference_text,
    Drift: drift_text,
    Evaluation: evaluation_text,
    Healths: health_text,
    Import: import_text,
    Models: models_text,
    RegressionEvaluation: evaluation_text,
    Runs: runs_text,
    Schedules: schedules_text,
    ScoringRun: run_text,
    Segments: segments_text,
    TrainingPlan: plan_text,
}


def text_of(result: object) -> str:
    return _RENDERERS[type(result)](result)
