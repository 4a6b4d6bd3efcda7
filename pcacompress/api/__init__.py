"""The functions that encode, decode and describe one archive, and plugins for other libraries."""
