"""The UCI Adult census table."""

from importlib.resources import files

import pandas as pd


def load_adult() -> pd.DataFrame:
    """Load 48,842 records of the 1994 US census.

    This is Adult, by Barry Becker and Ronny Kohavi (1996), UCI Machine Learning
    Repository, https://doi.org/10.24432/C5XW20, licensed under CC BY 4.0. We
    joined its training file (the first 32,561 rows) and its test file, dropped
    ``fnlwgt`` and ``education-num``, named two columns ``gender`` and ``income``,
    read ``?`` as missing, and gave both files the same labels.

    Returns
    -------
    DataFrame of shape (48842, 13)
        Four integer columns and nine of text. ``income`` is the usual target.

    Examples
    --------
    >>> from sksynthbayes.datasets import load_adult
    >>> load_adult().shape
    (48842, 13)
    """
    with files(__package__).joinpath("adult.csv.xz").open("rb") as file:
        return pd.read_csv(file, compression="xz")
