"""Encoding, decoding and describing one archive, and the plugins that offer that elsewhere."""
