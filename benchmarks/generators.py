"""Made-up tables. Each function draws `rows` rows from `rng`, with the target in `y`."""

import string

import numpy as np
import pandas as pd

NOISE = 0.05
TEXT_CARDINALITIES = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30, 50)


def agrawal(rng, rows, function=7):
    """Loan applicants, after Agrawal, Imielinski and Swami (1993)."""
    salary = rng.uniform(20_000, 150_000, rows).round(2)
    commission = np.where(salary < 75_000, rng.uniform(10_000, 75_000, rows), 0).round(2)
    zipcode = rng.integers(0, 9, rows)
    people = pd.DataFrame(
        {
            "salary": salary,
            "commission": commission,
            "age": rng.integers(20, 81, rows),
            "elevel": rng.integers(0, 5, rows),
            "car": _words("make", rng.integers(0, 20, rows)),
            "zipcode": _words("zip", zipcode),
            "hvalue": ((9 - zipcode) * rng.uniform(50_000, 150_000, rows)).round(2),
            "hyears": rng.integers(1, 31, rows),
            "loan": rng.uniform(0, 500_000, rows).round(2),
        }
    )
    approved = _agrawal_rules(people)[function]
    return people.assign(elevel=_words("level", people.elevel), y=_noisy(rng, approved))


def text(rng, rows):
    """Twelve text columns with Zipf-distributed values, six of which bear on the target."""
    codes = [_skewed(rng, rows, values) for values in TEXT_CARDINALITIES]
    effects = np.random.default_rng(0)
    score = np.zeros(rows)
    for column in (1, 3, 6, 8, 11):
        effect = effects.normal(size=TEXT_CARDINALITIES[column])
        score += (effect - effect @ _zipf(len(effect)))[codes[column]]
    columns = {f"t{index}": _words("value", column) for index, column in enumerate(codes)}
    return pd.DataFrame(columns).assign(y=_noisy(rng, (score > 0) ^ (codes[4] == 1)))


def wide(rng, rows):
    """Seventy numeric and thirty text columns, five of which bear on the target."""
    numbers = rng.normal(size=(70, rows)).round(3)
    codes = rng.integers(0, 8, (30, rows))
    score = numbers[3] + numbers[20] * numbers[41] + (codes[5] < 3) - (codes[17] > 4)
    columns = {f"n{index}": column for index, column in enumerate(numbers)}
    columns |= {f"t{index}": _words("value", column) for index, column in enumerate(codes)}
    return pd.DataFrame(columns | {"y": _noisy(rng, score > 0)})


def classes(rng, rows):
    """Sixteen small integers scattered around a centre for each of 26 letters."""
    centres = np.random.default_rng(0).uniform(3, 12, (26, 16))
    letters = rng.integers(0, 26, rows)
    values = rng.normal(centres[letters], 2).clip(0, 15).astype(int)
    labels = np.array(list(string.ascii_uppercase))[letters]
    return pd.DataFrame(values).add_prefix("n").assign(y=labels)


def slanted(rng, rows):
    """A class boundary at an angle to five columns, with no noise: it takes very many leaves."""
    numbers = rng.random((5, rows)).round(5)
    columns = {f"n{index}": column for index, column in enumerate(numbers)}
    return pd.DataFrame(columns | {"y": (numbers.sum(axis=0) > 2.5).astype(int)})


def distinct(rng, rows, values=511_000):
    """The loan applicants and a text column of noise: 2M draws give just over 500,000 values."""
    people = agrawal(rng, rows)
    people.insert(0, "customer", _words("customer", rng.integers(0, values, rows)))
    return people


def _agrawal_rules(people):
    """The paper's ten functions, by number."""
    money = people[["salary", "commission", "loan", "hvalue"]] / 1000
    salary, loan, level = money.salary, money.loan, people.elevel
    income = salary + money.commission
    equity = money.hvalue * (people.hyears - 20).clip(lower=0) / 10

    def by_age(young, middle, old):
        return np.select([people.age < 40, people.age < 60], [young, middle], old)

    def within(values, lowest, width):
        return (lowest <= values) & (values <= lowest + width)

    usual_salary = within(salary, by_age(50, 75, 25), 50)
    usual_level = level.between(by_age(0, 1, 2), by_age(1, 3, 4))
    return {
        1: by_age(True, False, True),
        2: usual_salary,
        3: usual_level,
        4: within(salary, np.where(usual_level, by_age(25, 50, 50), by_age(50, 75, 25)), 50),
        5: within(loan, np.where(usual_salary, by_age(100, 200, 300), by_age(200, 300, 100)), 200),
        6: within(income, by_age(50, 75, 25), 50),
        7: income * 2 / 3 - loan / 5 > 20,
        8: income * 2 / 3 - 5 * level > 20,
        9: income * 2 / 3 - 5 * level - loan / 5 > 10,
        10: income * 2 / 3 - 5 * level + equity / 5 > 10,
    }


def _zipf(values):
    weights = 1 / np.arange(1, values + 1)
    return weights / weights.sum()


def _skewed(rng, rows, values):
    return rng.choice(values, rows, p=_zipf(values))


def _words(prefix, codes):
    return np.char.add(prefix, np.asarray(codes).astype(str))


def _noisy(rng, truth):
    return np.asarray(truth ^ (rng.random(len(truth)) < NOISE)).astype(int)


def amounts(rng, rows):
    """The loan applicants, with what they have left to spend as the target."""
    people = agrawal(rng, rows)
    spare = 2 * (people.salary + people.commission) / 3 - people.loan / 5 - 20_000
    return people.assign(y=(spare + rng.normal(0, 10_000, rows)).round(2))
