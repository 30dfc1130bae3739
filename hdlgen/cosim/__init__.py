"""Simulating a circuit's Verilog: a cocotb bench, and what runs it."""
