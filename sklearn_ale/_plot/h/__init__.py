"""Drawing H statistics."""
