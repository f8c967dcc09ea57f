"""What every layer uses: options, messages, shared docstrings, and plain arithmetic."""
