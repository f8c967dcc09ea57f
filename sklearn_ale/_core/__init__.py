"""The mathematics, on plain arrays. A model is a function that is handed in."""
