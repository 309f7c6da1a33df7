"""Files to messages and arrays, and back. Nothing here imports torch."""
