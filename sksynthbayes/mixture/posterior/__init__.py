"""The mixed posterior: intervals, variance corrections and combining rules."""
