"""The four commands, as functions."""
