"""What is known of each model library."""
