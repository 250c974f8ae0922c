"""Pure functions: event selection, pass plan, statistics, metrics and findings."""
