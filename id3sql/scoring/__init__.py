"""Publishing scores: stage, check, merge and log."""
