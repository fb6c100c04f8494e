"""Segments for the terminal and for a spreadsheet."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple, fields

from id3sql.report.amounts import size_words
from id3sql.report.columns import aligned
from id3sql.report.labels import counted
from id3sql.tree.segments import Segment, Segments
from id3sql.tree.values import to_json
from id3sql.tree.words import percent, printable, value_words


def segments_heading(found: Segments) -> str:
    rows = counted(found.rows, found.measured_on.removesuffix("s"))
    if found.positives is None:
        return f"{printable(found.target)} has a mean of {size_words(found.rate)} in {rows}."
    label = value_words(found.positive)
    return f"{printable(found.target)} is {label} in {percent(found.rate)} of {rows}."


def rate_name(found: Segments) -> str:
    return "mean" if found.positives is None else "rate"


def segment_table(found: Segments) -> tuple[Sequence[str], list[Sequence[str]]]:
    """A header, and one row a segment."""
    words = size_words if found.positives is None else percent
    return ("rows", rate_name(found), "95% interval", "lift", "share", "excess", "node", "rule"), [
        (
            f"{each.rows:,}",
            words(each.rate),
            f"{words(each.rate_low)} to {words(each.rate_high)}",
            "-" if each.lift is None else f"{each.lift:.1f}x",
            "-" if each.share is None else percent(each.share),
            f"+{size_words(each.excess)}"
            if found.positives is None
            else f"{each.excess:+,.{int(each.excess < 10)}f}",
            str(each.node_id),
            each.rule,
        )
        for each in found
    ]


def combined_lines(found: Segments) -> list[str]:
    lines = []
    for each in found.combined:
        *nodes, last = map(str, each.node_ids)
        rate, share = (
            percent(each.positives / each.rows),
            percent(each.positives / (found.positives or 1)),
        )
        lines.append(
            f"Nodes {', '.join(nodes)} and {last} are alike, and one rule covers them: {each.rule}"
            f"  [{counted(each.rows, 'row')}, rate {rate}, share {share}]"
        )
    return lines


def segments_text(found: Segments) -> str:
    heading, rate = segments_heading(found), rate_name(found)
    if not found and found.left_off:
        smaller = counted(found.left_off, "smaller segment")
        return f"{heading} Lower --min-rows to see {smaller} above that {rate}."
    if not found:
        return f"{heading} No segment has more than that."
    together = (
        f"Together they have {percent(sum(each.rows for each in found) / found.rows)} of the rows"
    )
    if share := sum(each.share or 0 for each in found):
        whole = (
            "the total" if found.positives is None else f"those with {value_words(found.positive)}"
        )
        together += f", and {percent(round(share, 12))} of {whole}"
    lines = [
        f"{heading} These segments hold the most beyond that {rate}:",
        aligned(*segment_table(found)),
        f"{together}."
        + f" Not shown: {counted(found.left_off, 'more segment')}." * bool(found.left_off),
        *combined_lines(found),
        *["They are the leaves of the readable tree, not of the trees that correct it."]
        * found.is_boosted,
    ]
    return "\n".join(lines)


def segments_csv(found: Segments) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([*(each.name for each in fields(Segment)), "positive", "measured_on"])
    for each in found:
        row = (
            *astuple(each),
            printable(str(to_json("" if found.positive is None else found.positive))),
            found.measured_on,
        )
        writer.writerow(map(_as_text, row))
    return text.getvalue().rstrip("\n")


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even in quotes."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
