"""What rests on partial dependence at the rows: explainability and H statistics."""
