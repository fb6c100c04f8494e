"""Each version's segments, and a view of them for dashboards."""

from id3sql.migrations.steps import LongText, Name, create_table, create_view
from sqlalchemy import BigInteger, Column, Double, Integer, String

revision = "0004"
down_revision = "0003"

FIGURES = ("rate", "rate_low", "rate_high", "lift", "share", "excess")
SEGMENTS = """
SELECT s.model, s.version,
    CASE WHEN s.version = m.live_version THEN 1 ELSE 0 END AS is_live,
    s.ranking, s.node_id, n.rule_text, s.label, s.measured_on, s.row_count, s.positives,
    s.rate, s.rate_low, s.rate_high, s.lift, s.share, s.excess
FROM id3sql_segment_figures AS s
JOIN id3sql_nodes AS n ON n.model = s.model AND n.version = s.version AND n.node_id = s.node_id
JOIN id3sql_models AS m ON m.name = s.model
"""


def upgrade() -> None:
    create_table(
        "id3sql_segment_figures",
        Column("model", Name, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("ranking", Integer, primary_key=True),
        Column("node_id", Integer, nullable=False),
        Column("label", LongText, nullable=False),
        Column("measured_on", String(16), nullable=False),
        Column("row_count", BigInteger, nullable=False),
        Column("positives", BigInteger),
        *(Column(name, Double) for name in FIGURES),
    )
    create_view("id3sql_segments", SEGMENTS.strip())
