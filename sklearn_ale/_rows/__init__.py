"""The parts of single rows' predictions."""
