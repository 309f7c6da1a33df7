"""Plan a net from its definition, build it, and run it."""
