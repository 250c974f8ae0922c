"""Firmware whose every instruction is counted in the tests, and the means to run it."""
