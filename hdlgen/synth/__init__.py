"""From a circuit to Verilog and an optimised, checked AIG."""
