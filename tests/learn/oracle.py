"""The split search and textbook ID3, written the plain and slow way, over lists of rows."""

import collections
import math

TARGET = "y"


def impurity(rows, criterion, weights):
    """The weight of these rows, and their impurity a row."""
    counts = collections.Counter(row[TARGET] for row in rows)
    amounts = [count * weights.get(label, 1) for label, count in counts.items()]
    shares = [amount / sum(amounts) for amount in amounts]
    return sum(amounts), 1 - sum(p * p for p in shares) if criterion == "gini" else _entropy(shares)


def gain(parts, criterion="gain", weights=None):
    """The fall in impurity, and the entropy of the parts' sizes."""
    total, before = impurity([row for part in parts for row in part], criterion, weights or {})
    sides = [impurity(part, criterion, weights or {}) for part in parts]
    fall = before - sum(size / total * after for size, after in sides)
    return fall, _entropy([size / total for size, _ in sides])


def two_way_splits(rows, column, *, categorical, classes):
    groups = grouped(rows, column)
    orders = _category_orders(rows, groups, classes) if categorical else [list(groups)]
    if not categorical and None in groups:
        orders.append([*list(groups)[1:], None])
    for order in orders:
        for cut in range(1, len(order)):
            sides = order[:cut], order[cut:]
            yield [[row for value in side for row in groups[value]] for side in sides]


def grouped(rows, column):
    """Rows by value: NULL first, then ascending."""
    values = sorted({row[column] for row in rows}, key=lambda value: (value is not None, value))
    return {value: [row for row in rows if row[column] == value] for value in values}


def id3(rows, columns):
    """A label, or a column with a dict from its values to subtrees."""
    gains = {column: gain(grouped(rows, column).values())[0] for column in columns}
    if max(gains.values(), default=0) < 1e-6:
        return _by_frequency(rows)[0]
    best = next(column for column in columns if gains[column] >= max(gains.values()) - 1e-9)
    rest = [column for column in columns if column != best]
    return best, {value: id3(part, rest) for value, part in grouped(rows, best).items()}


def _category_orders(rows, groups, classes):
    def by_share(label):
        counts = {value: [row[TARGET] for row in part] for value, part in groups.items()}
        return sorted(groups, key=lambda value: counts[value].count(label) / len(counts[value]))

    labels = _by_frequency(rows)
    if len(labels) == 2:
        return [by_share(min(labels) if classes == 2 else labels[0])]
    orders = [by_share(label) for label in labels[:4]]
    if len(labels) > 4:
        orders.append(sorted(groups, key=lambda value: _by_frequency(groups[value])[0]))
    return orders


def _by_frequency(rows):
    counts = collections.Counter(row[TARGET] for row in rows)
    return sorted(counts, key=lambda label: (-counts[label], label))


def _entropy(shares):
    return -sum(share * math.log2(share) for share in shares)
