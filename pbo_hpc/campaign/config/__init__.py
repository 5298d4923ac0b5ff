"""The campaign file: its tables, reading and checking it, and writing a first one."""
