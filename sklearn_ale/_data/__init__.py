"""The caller's table as plain columns, and edited rows as the caller's table."""
