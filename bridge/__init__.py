"""Per-layer profiling of neural networks on Ambiq Apollo boards."""

__version__ = "0.1.0"
