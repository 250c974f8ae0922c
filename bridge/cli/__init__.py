"""The command line. Verbs import what they need when they run, so that `--help` is quick."""

from bridge.cli.app import main

__all__ = ["main"]
