"""The timed code. Each call runs in a new process, which imports only its own side."""
