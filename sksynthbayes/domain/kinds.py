"""The kinds of value that a column can hold."""

from enum import StrEnum


class ValueKind(StrEnum):
    """A column's kind of value, independent of its dtype. Release files store it."""

    BOOL = "bool"
    INTEGER = "integer"
    FLOAT = "float"
    DATETIME = "datetime"
    DATE = "date"
    DURATION = "duration"
    TIME = "time"  # Of day.
    PERIOD = "period"
    TEXT = "text"
    INTERVAL = "interval"
    MIXED = "mixed"
