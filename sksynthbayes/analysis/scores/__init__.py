"""Estimating functions of analyses, on coded rows."""
