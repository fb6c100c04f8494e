"""Trees built by hand, for tests of how they are shown."""

import itertools
import random

from id3sql.tree import Feature, Key, Kind, Prediction, Relation, Tree

MARKUP = ("</svg>", "</script><script>window.ran = 1</script>", "<img src=x onerror='ran = 1'>")
AWKWARD = ("", "NULL", "don't", "a\\b", "50%", "a,b", "=1+1", '"q"', "年龄", "a ", "x\x1b[2J\n\x00")


def key(column, *branches, gains=None):
    """A Key from (Relation's fields, child) pairs."""
    relations = tuple(Relation(**fields, child=child) for fields, child in branches)
    counts = tuple(map(sum, zip(*(each.child.counts for each in relations), strict=True)))
    return Key(column, counts, relations, gains or {})


def one_of(*values, **flags):
    return {"values": values, **flags}


def tree_of(root, *features, classes=("no", "yes"), target="play", **fields):
    by_name = {feature.name: feature for feature in features}
    return Tree(target=target, classes=classes, root=root, features=by_name, **fields)


def tennis(**fields):
    windy = key(
        "windy",
        (one_of("FALSE"), Prediction("yes", (0, 3))),
        (one_of("TRUE"), Prediction("no", (2, 0))),
    )
    humidity = key(
        "humidity",
        (one_of("high"), Prediction("no", (3, 0))),
        (one_of("normal"), Prediction("yes", (0, 2))),
    )
    root = key(
        "outlook",
        (one_of("overcast"), Prediction("yes", (0, 4))),
        (one_of("rainy"), windy),
        (one_of("sunny"), humidity),
        gains={"temperature": 0.0292, "outlook": 0.2467, "humidity": 0.1518, "windy": 0.0481},
    )
    return tree_of(
        root,
        Feature("outlook", Kind.TEXT, ("overcast", "rainy", "sunny")),
        Feature("humidity", Kind.TEXT, ("high", "normal")),
        Feature("windy", Kind.TEXT, ("FALSE", "TRUE")),
        **fields,
    )


def ages():
    """Tests one column twice on a path, and sends NULL down a branch."""
    older = key(
        "age",
        ({"below": 50}, Prediction("yes", (1, 299))),
        ({"at_least": 50, "null": True}, Prediction("no", (6, 2))),
    )
    root = key(
        "age", ({"below": 30}, Prediction("no", (1, 0))), ({"at_least": 30, "null": True}, older)
    )
    return tree_of(root, Feature("age", Kind.INTEGER, edges=(30, 50)))


def awkward(**fields):
    """Markup and control characters in the target, the classes, a column and its values."""
    classes = tuple(sorted(MARKUP))
    values = tuple(sorted(MARKUP + AWKWARD))
    column = MARKUP[2] + "\x1b"
    leaves = [
        Prediction(classes[at], tuple(1 + 4 * (at == n) for n in range(3))) for at in range(3)
    ]
    branches = [(one_of(value), leaves[at % 3]) for at, value in enumerate(values)]
    root = key(column, *branches, (one_of(null=True), leaves[0]), gains={column: 0.5})
    feature = Feature(column, Kind.TEXT, values)
    return tree_of(root, feature, classes=classes, target=MARKUP[1] + "\x1b", **fields)


def random_tree(leaves, classes=2, seed=0, widest=3):
    """A lopsided tree with this many leaves, which splits one column's range again and again."""
    chance = random.Random(seed)
    labels = tuple(f"class {number:04}" for number in range(classes))

    def grow(low, high):
        if high - low == 1:
            counts = [0] * classes
            for _ in range(6):
                counts[chance.randrange(classes)] += chance.randint(1, 40)
            return Prediction(labels[counts.index(max(counts))], tuple(counts))
        cuts = chance.sample(range(low + 1, high), min(chance.randrange(1, widest), high - low - 1))
        ends = [low, *sorted(cuts), high]
        spans = itertools.pairwise(ends)
        return key("x", *(({"at_least": a, "below": b}, grow(a, b)) for a, b in spans))

    feature = Feature("x", Kind.INTEGER, edges=tuple(range(leaves + 1)))
    return tree_of(grow(0, leaves), feature, classes=labels)
