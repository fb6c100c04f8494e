"""Real database servers for the tests and benchmarks, and fresh databases on them."""
