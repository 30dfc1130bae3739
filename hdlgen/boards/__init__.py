"""Bitstreams for FPGA boards, and the serial link to them."""
