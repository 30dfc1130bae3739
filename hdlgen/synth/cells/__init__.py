"""The netlist in a library of standard cells: its area, delay and energy before layout."""
