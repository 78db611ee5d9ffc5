"""The mixture of a `Regression`, a `Description` or an `Estimand`."""
