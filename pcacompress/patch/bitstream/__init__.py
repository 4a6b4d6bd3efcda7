"""The syntax of a payload. Each part is written and read by the same code; see `channel`."""
