"""Files, threads, the process and terminal text. Nothing here knows about pictures."""
