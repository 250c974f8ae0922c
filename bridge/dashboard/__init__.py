"""One live page for every board on a broker. See docs/dashboard.md."""

from bridge.dashboard.server import serving

__all__ = ["serving"]
