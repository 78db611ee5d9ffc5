"""The significance levels of domain learning, in noise sds."""

SUSPECTED = 2.0
"""Justifies another measurement. An empty count passes 2 times in 100."""

PROBABLE = 2.5
"""Decides a last test, where both errors cost alike: 1 false positive in 160."""

LIKELY = 3.0
"""Accepts one count that was named in advance: 1 false positive in 700."""

SIGNIFICANT = 3.7
"""Accepts one of some dozens of bins: 1 false positive in 9,000 bins."""

CERTAIN = 5.0
"""Accepts one of hundreds of improbable bins: 3 false positives in 10 million."""

UNBIASED_MARGIN = 2.0
"""This far above a threshold, selection biases a count by under 0.06 sds."""
