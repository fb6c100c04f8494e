import pytest

from tests.models.customers import Shop


@pytest.fixture
def shop(db):
    return Shop(db)
