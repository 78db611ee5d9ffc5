"""Columns to codes and back."""

lazy from .declarations import Categorical, Numeric

__all__ = ["Categorical", "Numeric"]
