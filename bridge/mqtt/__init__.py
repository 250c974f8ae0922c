"""Topic names, broker addresses and the connection to a broker."""
