"""The service that puts boards on a broker."""
