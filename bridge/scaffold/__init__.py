"""What `agent export` writes: the agent, and an application around a model."""
