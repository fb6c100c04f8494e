"""A regression model's figures as text."""

from id3sql.evaluation.amounts import RegressionEvaluation
from id3sql.report.columns import aligned


def size_words(size: float | None) -> str:
    """An error, with at least four significant digits."""
    if size is None:
        return "-"
    return f"{size:z,.0f}" if 1000 <= abs(size) < 1e15 else f"{size:z.4g}"


def r2_words(r2: float) -> str:
    return f"{r2:z.3f}" if r2 > -1000 else f"{r2:.3g}"


def amount_figures(evaluation: RegressionEvaluation) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each."""
    guess = "for always guessing the training mean"
    figures = [
        (
            "R²",
            r2_words(evaluation.r2),
            f"1 is perfect; {r2_words(evaluation.baseline_r2)} {guess}",
        ),
        (
            "RMSE",
            size_words(evaluation.rmse),
            f"against {size_words(evaluation.baseline_rmse)} {guess}",
        ),
        (
            "MAE",
            size_words(evaluation.mae),
            f"against {size_words(evaluation.baseline_mae)} {guess}",
        ),
        ("bias", size_words(evaluation.bias), "the mean prediction less the true mean"),
    ]
    return [each for each in figures if each[1] != "-"]


def amounts_text(evaluation: RegressionEvaluation) -> str:
    table = [
        ("R²", r2_words(evaluation.r2), r2_words(evaluation.baseline_r2)),
        ("RMSE", size_words(evaluation.rmse), size_words(evaluation.baseline_rmse)),
        ("MAE", size_words(evaluation.mae), size_words(evaluation.baseline_mae)),
        ("bias", size_words(evaluation.bias), size_words(evaluation.guess - evaluation.mean)),
    ]
    return (
        f"{aligned(('', 'the model', 'guessing the training mean'), table)}\n\n"
        "R² is the share of the variance explained. RMSE and MAE are typical errors, and RMSE minds"
        " large ones more.\nBias is the mean prediction less the true mean."
    )
