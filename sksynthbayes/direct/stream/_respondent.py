"""The respondent's side of a locally private stream, and its two messages."""

from dataclasses import dataclass

import numpy as np

from ..._utils.typing import Seed
from ..._utils.validation import check_interval, check_positive
from ...privacy.accounting.budget import PrivacyBudget, charge_budget, check_budget
from ...privacy.mechanisms.private_values import check_private_numbers
from ...privacy.mechanisms.statistics import Mechanism, StatisticSpec
from ...privacy.noise import Noise
from .._messages import Message, check_finite_array


@dataclass(frozen=True)
class Question(Message):
    """What the collector sends to one person.

    Attributes
    ----------
    low, high : float
        The interval to which the person's value is clipped.
    epsilon : float
        The privacy level for which the collector expects noise.
    """

    _format_name = "question"

    low: float
    high: float
    epsilon: float

    def __post_init__(self) -> None:
        low, high = check_interval("The interval", (self.low, self.high))
        self._set_field("low", low)
        self._set_field("high", high)
        self._set_field(
            "epsilon", check_positive("epsilon", self.epsilon, allow_inf=True)
        )


@dataclass(frozen=True)
class Answer(Question):
    """What one person sends back. ``float(answer)`` is its `value`.

    Attributes
    ----------
    low, high, epsilon : float
        The question that was answered.
    value : float
        The clipped value, plus noise.
    secret_noise : bool
        False if a `noise_seed` was used.
    """

    _format_name = "answer"

    value: float
    secret_noise: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_field("value", float(check_finite_array("value", self.value, ())))

    def __float__(self) -> float:
        return self.value


class Respondent:
    """A person's own device, which adds the noise before anything is sent.

    Parameters
    ----------
    epsilon : float, default=1.0
        The local privacy level that each answer spends. The collector cannot
        change it.
    budget : PrivacyBudget or None, default=None
        This person's limit, shared with their other releases, and each
        answer charges it `epsilon`.
    noise_seed : int, Generator or None, default=None
        For experiments on public data: repeatable noise, and no guarantee.

    Examples
    --------
    >>> from sksynthbayes.direct import Respondent
    >>> answer = Respondent(epsilon=1.0).answer(52.3, (45.0, 55.0))
    >>> answer.low, answer.high
    (45.0, 55.0)
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
    ) -> None:
        self.epsilon = check_positive("epsilon", epsilon, allow_inf=True)
        self._budget = check_budget(budget)
        self._noise = Noise(noise_seed)

    def _make_mechanism(self, low: float, high: float) -> Mechanism:
        """Return the validated mechanism that answers for an interval."""
        mechanism = Mechanism(
            StatisticSpec((low, high), aggregate="each"), 1, self.epsilon
        )
        mechanism.check_float_range()
        return mechanism

    def answer(
        self, value: float, question: Question | str | tuple[float, float]
    ) -> Answer:
        """Clip a private value to the question's interval, and add Laplace noise.

        Parameters
        ----------
        value : float
            The private value.
        question : Question, str or (float, float)
            The collector's message, its JSON, or just its interval.

        Returns
        -------
        Answer
            The message for the collector.
        """
        if isinstance(question, str):
            question = Question.from_json(question)
        if not isinstance(question, Question):
            question = Question(*check_interval("question", question), self.epsilon)
        if question.epsilon != self.epsilon:
            raise ValueError(
                f"The question asks for epsilon={question.epsilon}, but this "
                f"respondent answers at epsilon={self.epsilon}. Use the same epsilon."
            )
        record = check_private_numbers(value, "value")
        if record.ndim != 0:
            raise ValueError("value must be one number. Each person answers once.")
        mechanism = self._make_mechanism(question.low, question.high)
        charge_budget(self._budget, self._noise, self.epsilon, 0.0, "replace")
        noisy = mechanism.release(np.atleast_1d(record), self._noise)[0]
        return Answer(
            question.low, question.high, self.epsilon, noisy, self._noise.is_secret
        )
