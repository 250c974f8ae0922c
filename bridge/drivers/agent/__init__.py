"""The driver for firmware that has our agent."""
