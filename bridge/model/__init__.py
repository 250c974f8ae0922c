"""Typed data: commands, states, samples, results and errors."""
