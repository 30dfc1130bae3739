"""Float teachers, synthetic rows and soft labels."""
