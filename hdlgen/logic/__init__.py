"""And-inverter graphs: the structure, its file format and fast simulation."""
