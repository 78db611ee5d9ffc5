"""Bundled public data."""

lazy from ._adult import load_adult

__all__ = ["load_adult"]
