"""The figures of explainability by partial dependence."""
