"""The payload's syntax. The same code writes and reads each part, as channel.py explains."""
