"""Reading tables, splitting them, and fitting their encoding."""
