"""Questions about a finished circuit: `explain`, `verify`, `evaluate` and `write_report`.

The commands of the same names read their flags and files, and call these functions.
"""
