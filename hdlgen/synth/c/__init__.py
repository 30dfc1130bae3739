"""The circuit as C99, from the IR."""
