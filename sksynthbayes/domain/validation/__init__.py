"""Checks of tables and declarations, which spend no budget."""
