"""All that differs between databases, a file an engine, and the one place that runs SQL."""
