"""Models as JSON files."""

import json
from os import PathLike
from pathlib import Path

from id3sql.arguments import checked
from id3sql.errors import Id3sqlError
from id3sql.report.evidence import stored_evaluations
from id3sql.report.formats import render
from id3sql.store import Store, Version
from id3sql.store.names import check_name
from id3sql.tree import Tree
from id3sql.tree.document import from_document

_MOST_ROWS = 2**63 - 1


@checked
def export_file(store: Store, reference: str, path: str | PathLike[str]) -> Version:
    """Write a version as JSON. The file holds no SQL, and does not name the training table."""
    version, tree = store.load_version(reference)
    Path(path).write_text(render(tree, "json") + "\n", encoding="utf-8")
    return version


@checked
def import_file(store: Store, path: str | PathLike[str], name: str | None = None) -> Version:
    """Validate an exported model, and save it as the next version of `name` or the file's stem."""
    path = Path(path)
    name = path.stem if name is None else name
    check_name(name)
    tree = _read(path)
    return store.version(f"{name}@{store.save(name, tree)}")


def _read(path: Path) -> Tree:
    content = path.read_bytes()
    try:
        document = json.loads(content)
    except (RecursionError, ValueError) as error:
        raise Id3sqlError(f"{path} is not JSON: {error}. Use `models export`.") from None
    tree = from_document(document)
    stored_evaluations(tree)
    try:
        # What cannot be written out and read again could never be loaded.
        from_document(json.loads(render(tree, "json").encode()))
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise Id3sqlError(f"The model is not valid: {error}. Export it again.") from None
    if tree.rows > _MOST_ROWS:
        raise Id3sqlError("The model is not valid: its counts are too large. Export it again.")
    return tree
