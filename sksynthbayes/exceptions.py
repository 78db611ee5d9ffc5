"""Exception and warning classes."""


class BudgetExceededError(RuntimeError):
    """A fit was rejected, because it would exceed its `PrivacyBudget`."""


class ReleaseFileError(ValueError):
    """A file is corrupt, too large, of a newer format version, or not a release."""


class NoiseDominatesWarning(UserWarning):
    """The privacy noise exceeds the signal in a column, or in most of the table."""


class UnmeasuredMarginalWarning(UserWarning):
    """An analysis requires an interaction that the release did not measure."""
