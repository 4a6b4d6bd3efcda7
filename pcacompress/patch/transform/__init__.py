"""Between pixels and coefficients, both ways. Nothing here chooses or codes anything."""
