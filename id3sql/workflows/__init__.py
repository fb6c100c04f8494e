"""What users call: train, score, promote, schedule."""
