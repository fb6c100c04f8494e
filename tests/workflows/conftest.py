import pytest

from tests.customers import Shop


@pytest.fixture
def shop(db):
    return Shop(db)
