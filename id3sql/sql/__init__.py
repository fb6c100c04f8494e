"""SQL as text: safe composition, each engine's syntax, and trees as expressions."""
