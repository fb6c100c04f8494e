"""From the options about classes to the rule that picks one."""

from collections.abc import Mapping

from id3sql.errors import UsageError, did_you_mean
from id3sql.tree import Decision, Feature, Settings
from id3sql.tree.values import coerce, to_json


def decision_for(settings: Settings, target: Feature) -> Decision:
    """`target.values` are the classes, and `target.counts[1:-1]` their rows."""
    positive = None
    if settings.positive is not None:
        positive = _class_index(settings.positive, target, "--positive")
    elif settings.threshold is not None:
        if (classes := len(target.values or ())) != 2:
            raise UsageError(
                f"--threshold needs --positive to say which class it is for, because"
                f" {target.name!r} has {classes} {'class' if classes == 1 else 'classes'}, not two."
            )
        positive = 1
    return Decision(_weights(settings, target), positive, settings.threshold)


def _weights(settings: Settings, target: Feature) -> tuple[float, ...] | None:
    if isinstance(settings.class_weight, Mapping):
        given: dict[int, float] = {}
        for label, weight in settings.class_weight.items():
            index = _class_index(label, target, "--class-weight")
            if given.setdefault(index, float(weight)) != weight:
                raise UsageError(f"--class-weight gives {label!r} two weights. Keep one.")
        return tuple(given.get(index, 1.0) for index in range(len(target.values or ())))
    if settings.class_weight == "balanced":
        counts = target.counts[1:-1]
        share = sum(counts) / max(sum(rows > 0 for rows in counts), 1)
        return tuple(share / rows if rows else 1.0 for rows in counts)
    return None


def _class_index(label: object, target: Feature, option: str) -> int:
    classes = target.values or ()
    try:
        return classes.index(coerce(label, target.kind))
    except ValueError:
        hint = did_you_mean(str(label), [str(to_json(each)) for each in classes])
        raise UsageError(
            f"{option} names {label!r}, which is no class of {target.name!r}. {hint}"
        ) from None
