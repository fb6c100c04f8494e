"""A tree as rows, and back."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from sqlalchemy import Table, insert, select

from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError, InvalidModelError
from id3sql.sql.compose import batched
from id3sql.store.tables import details, nodes, plain_text, segment_figures, utc_now, versions
from id3sql.store.versions import Version, all_versions
from id3sql.tree import Condition, Key, Origin, Tree
from id3sql.tree.segments import VALUES_PER_RULE, segments
from id3sql.tree.serialization import (
    Document,
    amounts_document,
    condition_document,
    header_document,
)
from id3sql.tree.values import to_json
from id3sql.tree.words import merged, rule_words

Row = dict[str, Any]

_ROWS_PER_BATCH = 2_000
_LETTERS_PER_PART = 100_000  # under 1 MB however they are encoded and escaped
_NO_CLASS = -1
_MAX_SEGMENTS = 1_000
_LETTERS_PER_RULE = 4_000
_OWN_TOPICS = ("classes", "features", "settings", "training")
_RUN_FACTS = ("counting_path", "queries", "seconds", "scans")

_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def tree_rows(tree: Tree) -> dict[Table, list[Row]]:
    """A version's rows in each table, as yet without its model and number."""
    return {
        versions: [_version_row(tree)],
        details: list(_detail_rows(tree)),
        nodes: list(_node_rows(tree)),
        segment_figures: _segment_rows(tree),
    }


def write_rows(session: Session, model: str, number: int, rows: dict[Table, list[Row]]) -> None:
    key = {"model": model, "version": number}
    for table, its_rows in rows.items():
        for batch in batched(its_rows, _ROWS_PER_BATCH):
            session.run(insert(table), [key | row for row in batch])


def read_tree(session: Session, version: Version) -> Tree:
    """Call it inside a snapshot."""

    def read(table: Table, *names: str) -> Sequence[Any]:
        its_rows = (table.c.model == version.model, table.c.version == version.number)
        return session.rows(select(*table.c[names]).where(*its_rows).order_by(*table.primary_key))

    detail_rows = read(details, "topic", "content")
    node_rows = read(
        nodes,
        "node_id",
        "parent_id",
        "relation",
        "split_column",
        "label_index",
        "counts",
        "probabilities",
        "gains",
    )
    try:
        topics = _topics(detail_rows)
        header = topics["model"] | {topic: topics[topic] for topic in _OWN_TOPICS}
        tree = Tree.from_dict(header | {"root": _root(node_rows, header, topics.get("amounts"))})
        run = topics["run"]
        origin = run["origin"] and Origin(**run["origin"] | {"key": tuple(run["origin"]["key"])})
        facts = {name: run[name] for name in _RUN_FACTS if name in run}
    except (Id3sqlError, LookupError, TypeError, ValueError) as error:
        cause = error.problem if isinstance(error, InvalidModelError) else str(error).rstrip(".")
        raise Id3sqlError(
            f"The stored rows of {version} were changed, or some are missing ({cause})."
            " Restore them from a backup, or train the model again."
        ) from None
    return tree.with_training(origin=origin, **facts)


def add_missing_segments(session: Session) -> None:
    """For versions that were saved before the store held segments. A damaged one gets none."""
    done = select(*segment_figures.c["model", "version"]).where(segment_figures.c.ranking == 1)
    having = set(map(tuple, session.rows(done)))
    for version in all_versions(session):
        if (version.model, version.number) not in having and version.leaves > 1:
            with suppress(Id3sqlError), session.transaction():
                rows = {segment_figures: _segment_rows(read_tree(session, version))}
                write_rows(session, version.model, version.number, rows)


def _segment_rows(tree: Tree) -> list[Row]:
    found = segments(tree, top=_MAX_SEGMENTS)
    shared = {
        "label": plain_text(str(to_json(found.target if tree.regression else found.positive))),
        "measured_on": found.measured_on,
    }
    rows = (
        vars(each) | {"ranking": at, "row_count": each.rows} for at, each in enumerate(found, 1)
    )
    return [shared | {n: v for n, v in row.items() if n in segment_figures.c} for row in rows]


def _version_row(tree: Tree) -> Row:
    origin = tree.training.origin
    return {
        "created_at": utc_now(),
        "target": plain_text(tree.target),
        "source": origin and plain_text(origin.source),
        "source_filter": origin and origin.where and plain_text(origin.where),
        "row_count": tree.rows,
        "node_count": len(tree.places),
        "leaf_count": tree.leaves,
        "depth": tree.depth,
    }


def _detail_rows(tree: Tree) -> Iterator[Row]:
    header, training = header_document(tree), tree.training
    topics = {topic: header.pop(topic) for topic in _OWN_TOPICS}
    if tree.regression:
        topics["amounts"] = [
            amounts_document(p.node.amounts) for p in tree.places if p.node.amounts
        ]
    run = {name: getattr(training, name) for name in _RUN_FACTS}
    run["origin"] = training.origin and asdict(training.origin)
    for topic, document in (topics | {"model": header, "run": run}).items():
        text = _json(document)
        for part, start in enumerate(range(0, len(text), _LETTERS_PER_PART)):
            yield {"topic": topic, "part": part, "content": text[start : start + _LETTERS_PER_PART]}


def _node_rows(tree: Tree) -> Iterator[Row]:
    indexes = {label: index for index, label in enumerate(tree.classes)}
    labels = [plain_text(str(to_json(label))) for label in tree.classes]
    for place, rule in zip(tree.places, _rules(tree), strict=True):
        node, index = place.node, indexes.get(place.label, _NO_CLASS)
        yield {
            "node_id": place.id,
            "parent_id": place.parent and place.parent.id,
            "depth": place.depth,
            "relation": place.relation and _json(condition_document(place.relation)),
            "split_column": node.column if isinstance(node, Key) else None,
            "label": labels[index] if labels else str(to_json(place.label)),
            "label_index": index,
            "confidence": place.confidence,
            "row_count": place.rows,
            "counts": _json(node.counts),
            "probabilities": _json(place.probabilities),
            "gains": _json(dict(node.gains)) if node.gains else None,
            "rule_text": rule if len(rule) <= _LETTERS_PER_RULE else _cut(rule),
        }


def _rules(tree: Tree) -> Iterator[str]:
    above: list[dict[str, Condition]] = []
    for place in tree.places:
        del above[place.depth :]
        conditions = merged([*above[-1].items(), place.step]) if place.step else {}
        above.append(conditions)
        yield rule_words(tree.features, conditions, VALUES_PER_RULE)


def _cut(rule: str) -> str:
    return rule[: _LETTERS_PER_RULE - 3] + "..."


def _topics(rows: Sequence[Any]) -> dict[str, Any]:
    parts = defaultdict(list)
    for topic, content in rows:
        parts[topic].append(content)
    return {topic: json.loads("".join(texts)) for topic, texts in parts.items()}


def _root(rows: Sequence[Any], header: Document, amounts: Sequence[Document] | None) -> Document:
    """Nodes are numbered depth first, so a parent comes before its children, which are in order."""
    documents: dict[int, Document] = {}
    for node_id, parent_id, relation, column, label_index, counts, probabilities, gains in rows:
        node = documents[node_id] = {"counts": json.loads(counts)}
        if amounts is not None:
            node |= amounts[node_id]
        elif header["format"] != 1:
            node["probabilities"] = json.loads(probabilities)
        if column is None:
            node["label"] = node["value"] if amounts else header["classes"][label_index]
        else:
            node.update(column=column, relations=[])
        if gains is not None:
            node["gains"] = json.loads(gains)
        if parent_id is not None:
            documents[parent_id]["relations"].append(json.loads(relation) | {"child": node})
    return documents[0]
