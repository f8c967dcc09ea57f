"""Effects with bands and tests that include refitting the model."""
