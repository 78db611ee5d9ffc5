"""Privacy loss: its accounting within and across fits, and its statement."""
