"""Running one call: its baseline, its workers and its progress."""
