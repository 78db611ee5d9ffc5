"""The collector's side of a locally private stream."""

import dataclasses
import sys
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from ..._utils.files import PathLike
from ..._utils.progress import track_progress
from ..._utils.typing import Array, Seed
from ..._utils.validation import make_rng
from ...privacy.accounting.budget import PrivacyBudget, charge_budget, check_budget
from ...privacy.accounting.guarantee import Guarantee
from ...privacy.mechanisms.private_values import check_private_column
from .._messages import decode_json, encode_json, write_json
from .._weighted_draws import WeightedDrawsEstimator
from ._respondent import Answer, Question, Respondent
from ._state import StreamConfig, StreamState


class AdaptiveTruncationSMC(WeightedDrawsEstimator):
    """Online posterior of a normal mean and sd, from locally private answers.

    Each person clips their value to an interval and adds noise in proportion to
    its width. The intervals adapt to the posterior, so no bounds are needed and
    the noise stays small.

    Parameters
    ----------
    epsilon : float, default=1.0
        Each person's local privacy level. ``float("inf")`` means no noise.
    filter : {"marginal", "latent"}, default="marginal"
        "marginal" integrates the true values out, and takes linear time in all.
        "latent" imputes them, as published, and takes quadratic time.
    n_particles : int, default=1000
        The number of particles.
    interval : (low, high) or None, default=None
        One fixed interval for all respondents, in place of adaptive ones.
    criterion : {"both", "mean"}, default="both"
        Whether the intervals are optimised for both parameters, or for the mean
        alone.
    mean_prior : (float, float) or None, default=None
        Mean and sd of a normal prior on the mean. None is centred on 0, with an
        unknown sd between 1e2 and 1e12.
    variance_prior : (float, float) or None, default=None
        Shape and scale of an inverse-gamma prior on the variance. None spreads
        the sd from 1e-9 to 1e12. Explicit priors reduce the number of answers
        needed to estimate the data's scale.
    budget : PrivacyBudget or None, default=None
        A limit shared with other releases. Each call of `fit` is charged
        `epsilon` once, for all people. `save` does not store it.
    noise_seed : int, Generator or None, default=None
        For experiments with `fit`: repeatable noise, and no guarantee.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the filter and the intervals. It never seeds the privacy noise.

    Attributes
    ----------
    n_answers_ : int
        The number of answers so far.
    history_ : ndarray of shape (n_answers, 3)
        Each noisy answer, with the low and the high of its interval.
    parameter_names_ : ndarray of shape (2,)
        ``["mean", "sd"]``.
    privacy_ : Guarantee
        The guarantee, if each person answered once, with a :class:`Respondent`.

    References
    ----------
    Yıldırım, "Differentially Private Online Bayesian Estimation With Adaptive
    Truncation", 2023, arXiv:2301.08202.

    Examples
    --------
    >>> import numpy as np
    >>> from sksynthbayes.direct import AdaptiveTruncationSMC, Respondent
    >>> collector = AdaptiveTruncationSMC(epsilon=2.0)
    >>> for value in np.random.default_rng(0).normal(50, 3, 100):
    ...     answer = Respondent(epsilon=2.0).answer(value, collector.next_interval())
    ...     _ = collector.update(answer)
    >>> collector.sample_posterior(500).shape
    (500, 2)
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        filter: str = "marginal",
        n_particles: int = 1000,
        interval: tuple[float, float] | None = None,
        criterion: str = "both",
        mean_prior: tuple[float, float] | None = None,
        variance_prior: tuple[float, float] | None = None,
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.filter = filter
        self.n_particles = n_particles
        self.interval = interval
        self.criterion = criterion
        self.mean_prior = mean_prior
        self.variance_prior = variance_prior
        self.budget = budget
        self.noise_seed = noise_seed
        self.random_state = random_state

    def next_interval(self) -> tuple[float, float]:
        """Return the interval for the next person. It is pending until answered.

        Returns
        -------
        low, high : float
            The limits of the interval.
        """
        return self._get_stream().get_pending_interval()

    def next_question(self) -> Question:
        """Return `next_interval` as a message.

        Returns
        -------
        Question
            The interval and the privacy level, for :meth:`Respondent.answer`.
        """
        return Question(*self.next_interval(), self.epsilon)

    def update(self, answer: float | Answer | str) -> Self:
        """Add one answer. An invalid one raises ValueError, and changes nothing.

        Parameters
        ----------
        answer : float, Answer or str
            A number answers the pending interval. An :class:`Answer`, or
            its JSON, names its own interval, so such answers may come in any order.

        Returns
        -------
        self
            The updated estimator.
        """
        stream = self._get_stream()
        if isinstance(answer, str):
            answer = Answer.from_json(answer)
        if isinstance(answer, Answer):
            if answer.epsilon != self.epsilon:
                raise ValueError(
                    f"The answer has noise for epsilon={answer.epsilon}, but this "
                    f"stream expects epsilon={self.epsilon}."
                )
            record = (answer.value, answer.low, answer.high)
            if record in stream.seen and self.epsilon < np.inf:
                raise ValueError("This answer was already received. Drop the copy.")
            stream.add_record(record, answer.secret_noise)
        elif not _is_finite_number(answer):
            raise ValueError("answer must be one finite number, or an Answer.")
        elif stream.pending is None:
            raise ValueError("No interval is pending. Call next_interval() first.")
        else:
            stream.add_record((float(answer), *stream.pending), secret_noise=True)
        return self

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start a new stream, and simulate one respondent for each value.

        Parameters
        ----------
        X : array-like of shape (n_people,) or (n_people, 1)
            Private values, in the order in which they are asked.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        stream, values = self._make_stream(), check_private_column(X, "X")
        stream.check_capacity(len(values))
        respondent = Respondent(self.epsilon, noise_seed=self.noise_seed)
        # Validate before charging.
        respondent._make_mechanism(*stream.get_pending_interval())
        budget = check_budget(self.budget)
        charge_budget(budget, respondent._noise, self.epsilon, 0.0, "replace")
        self._stream = stream
        for value in track_progress(values, "Reading responses"):
            self.update(respondent.answer(value, stream.get_pending_interval()))
        return self

    def save(self, path: PathLike) -> None:
        """Write the stream to a JSON file, atomically. No seed is written.

        Parameters
        ----------
        path : str or path-like
            The file to create, or a saved message or stream to replace.
        """
        text = encode_json("stream", self._get_stream().to_fields())
        write_json(path, text)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Resume a saved stream, exactly where it stopped.

        Parameters
        ----------
        path : str or path-like
            A file that `save` wrote.

        Returns
        -------
        AdaptiveTruncationSMC
            The collector, with any pending interval still pending.
        """
        stream = decode_json("stream", Path(path).read_bytes(), StreamState.from_fields)
        collector = cls(**dataclasses.asdict(stream.settings))
        collector._stream = stream
        return collector

    @property
    def parameter_names_(self) -> Array:
        """The columns of `sample_posterior`."""
        return np.array(["mean", "sd"], dtype=object)

    @property
    def n_answers_(self) -> int:
        """The number of answers so far."""
        return len(self._stream.history) if hasattr(self, "_stream") else 0

    @property
    def history_(self) -> Array:
        """Each noisy answer, with the low and the high of its interval."""
        return np.array(self._stream.history if self.n_answers_ else []).reshape(-1, 3)

    @property
    def privacy_(self) -> Guarantee:
        """Each person's guarantee. It exists once the stream has started."""
        stream = self._stream
        epsilon = stream.settings.epsilon if stream.secret_noise else np.inf
        return Guarantee(epsilon, 0.0, "local")

    def __sklearn_is_fitted__(self) -> bool:
        return self.n_answers_ > 0

    def _make_stream(self) -> StreamState:
        seed = int(make_rng(self.random_state).integers(2**63))
        return StreamState(StreamConfig.from_parameters(vars(self)), seed)

    def _get_stream(self) -> StreamState:
        if not hasattr(self, "_stream"):
            self._stream = self._make_stream()
        if StreamConfig.from_parameters(vars(self)) != self._stream.settings:
            raise ValueError(
                "The parameters changed while the stream was running. Set them back, "
                "or start a new stream with sklearn.base.clone."
            )
        return self._stream

    def _get_weighted_draws(self) -> tuple[Array, Array]:
        state = self._get_stream().filter
        mean, log_sd = state.particles.T
        return np.column_stack([mean, np.exp(log_sd)]), softmax(state.log_weights)


def _is_finite_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and -sys.float_info.max < value < sys.float_info.max
