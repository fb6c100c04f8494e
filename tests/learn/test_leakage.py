import numpy as np
import pytest

from tests.learn.tables import as_lists
from tests.memory import train_in_memory


def giveaways(**columns):
    return train_in_memory(as_lists(**columns), "y", max_depth=0).training.giveaways


@pytest.mark.parametrize(("rows", "rate"), [(200, 0.3), (5000, 0.3), (5000, 0.02)])
def test_leaks_are_named_and_other_columns_are_not(rows, rate):
    rng = np.random.default_rng(0)
    left = rng.random(rows) < rate
    numbers = rng.permutation(rows)
    found = giveaways(
        email=numbers.astype(str),
        number=numbers,
        constant=np.zeros(rows),
        useful=left ^ (rng.random(rows) < 0.1),
        cancel_reason=np.where(left, rng.choice(["price", "moved"], rows), None),
        optional_reason=np.where(left & (rng.random(rows) < 0.7), "price", None),
        farewell_note=np.where(left, numbers.astype(str), None),
        refund=np.where(left, numbers + 1.5, 0),
        y=left,
    )
    assert found == ("cancel_reason", "optional_reason", "farewell_note", "refund")


def test_a_renamed_target_of_many_classes_is_named():
    labels = np.arange(600) % 12
    assert giveaways(code=labels.astype(str), half=labels // 6, y=labels) == ("code",)


def test_a_few_rows_prove_nothing():
    assert giveaways(x=list("aabb"), y=list("aabb")) == ()
