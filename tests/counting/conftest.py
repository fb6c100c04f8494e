import pytest

import id3sql
from id3sql.counting.planner import Planner


@pytest.fixture
def from_source(monkeypatch):
    """Trains on the counting path that needs only SELECT."""

    def train(*args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Planner, "_code_rows", lambda *_: "the test says so")
            tree = id3sql.train(*args, **options)
        assert tree.training.counting_path == "source"
        return tree

    return train
