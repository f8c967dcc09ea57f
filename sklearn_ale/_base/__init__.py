"""What every layer uses: shared arguments, checks, numbers in words and arithmetic."""
