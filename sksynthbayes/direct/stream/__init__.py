"""Online inference from locally private answers."""

lazy from ._estimator import AdaptiveTruncationSMC
lazy from ._respondent import Answer, Question, Respondent

__all__ = ["AdaptiveTruncationSMC", "Answer", "Question", "Respondent"]
