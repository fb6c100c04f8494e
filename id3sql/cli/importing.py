"""Commands."""

from id3sql.cli.common import group

app = group()
