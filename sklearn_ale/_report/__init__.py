"""The model report: computing it, putting it into words, and rendering it."""
