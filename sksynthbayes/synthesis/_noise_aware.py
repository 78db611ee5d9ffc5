"""The noise-aware synthesizer of marginals."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._utils.threads import check_n_jobs
from .._utils.typing import Seed
from ..analysis import Analysis
from ..domain.containers import Table, get_target_name, read_table
from ..domain.schema import Schema
from ..domain.validation.impossible import check_impossible
from ..domain.validation.specs import parse_domain, read_column_specs
from ..domain.validation.survey_design import SurveyDesign, split_design
from ..exceptions import NoiseDominatesWarning
from ..privacy.accounting.budget import PrivacyBudget
from ..privacy.plans.marginal_plan import MeasurementPlan
from ..privacy.plans.workload import Workload
from ._base import BaseSynthesizer
from ._bootstrap_posterior import BootstrapPopulationPosterior
from ._finalization import finalize_domain
from ._marginal_posterior import MarginalPopulationPosterior
from ._notes import make_marginal_notes
from ._privacy_config import PrivacyConfig
from ._release import Release
from .announced._follow_up import add_analyses, make_follow_up
from .announced._requests import ANALYSIS_SHARE, list_marginals, parse_requests
from .predictive._release import is_for_prediction, make_predictive_release


class NoiseAwareSynthesizer(BaseSynthesizer):
    """Differentially private synthetic data that carries its own uncertainty.

    It measures tables of counts with Gaussian noise, and infers a posterior over
    populations with that noise in the likelihood. Each synthetic data set comes
    from its own draw, so the spread between them is the real uncertainty. The
    posterior is solved at its first use, not in `fit`, and then cached. The
    method builds on NAPSU-MQ (Räisä, Jälkö, Kaski and Honkela, 2023).

    Parameters
    ----------
    epsilon : float, default=1.0
        The privacy loss of each `fit`. `float("inf")` means no privacy.
    delta : float, default=1e-9
        The probability that the guarantee fails. Keep it far below 1 / n_samples.
    domain : dict, "observed" or None, default=None
        Public information by column name, or by position for arrays: a list of
        levels, a `Categorical` or a `Numeric`. Other columns are learned privately,
        from the same budget. "observed" declares that the levels and ranges in the
        data are public.
    marginals : "auto", "target" or list of tuples, default="auto"
        The sets of columns to measure jointly. "auto" is every pair, and can be an
        entry of the list. "target" measures only an additive model of `y`, which
        predicts far better, but supports no other analysis.
    impossible : list of str or dicts, or None, default=None
        What never occurs: an expression, such as `"left < hired"`, or a combination,
        such as `{"sex": "M", "pregnant": True}`. A value in that may also be a list
        of values, or a `Numeric(low, high)` range.
    analyses : list of Regression or Description, or None, default=None
        Analyses to measure directly, which makes their intervals far narrower. They
        share 65% of the budget, or nearly all of a follow-up's.
    previous : Release or None, default=None
        An earlier release of the same table, to which this fit adds measurements. Its
        domain and rules apply, in place of `domain` and `impossible`. `epsilon` and
        `delta` are the new part, and `privacy_` states the total.
    neighbors : {"replace", "add-remove"}, default="replace"
        The neighbouring relation of tables. Under "replace" the number of rows is
        public; under "add-remove" it is estimated.
    budget : PrivacyBudget or None, default=None
        A limit shared with other fits.
    noise_seed : int or None, default=None
        For experiments on public data only. It makes the privacy noise repeatable,
        which voids the guarantee.
    n_jobs : int or None, default=None
        The threads for linear algebra while the posterior is solved, which help
        only on large tables. None is one, and -1 is all.
    random_state : int, Generator or None, default=None
        Seeds the series of samples, never the noise.
    verbose : int, default=0
        Whether to show a progress bar while the posterior is solved.

    Attributes
    ----------
    release_ : Release
        The public result.
    domain_ : dict
        A `Categorical` or `Numeric` for each column.
    measurements_ : list of Measurement
        The noisy statistics. All else is computed from them and `domain_`.
    privacy_ : PrivacyStatement
        The guarantee. Print it for a plain statement.
    diagnostics_ : Diagnostics
        Convergence of the posterior of all columns; reading it runs the solver.
        `max_misfit` is the worst measurement's residual over the most that chance
        explains, and `converged` is whether that is at most 3. `min_ess` is the
        effective number of rows that represent the population, and `max_rhat` is
        near 1 once the solver's steps are small. Without noisy measurements, there
        is no `max_misfit`.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.

    References
    ----------
    Räisä, Jälkö, Kaski and Honkela (2023). Noise-aware statistical inference with
    differentially private synthetic data. AISTATS.

    Examples
    --------
    >>> from sksynthbayes import NoiseAwareSynthesizer, Numeric
    >>> from sksynthbayes.datasets import load_adult
    >>> table = load_adult()[["age", "gender", "income"]]
    >>> synthesizer = NoiseAwareSynthesizer(domain={"age": Numeric(17, 90)}).fit(table)
    >>> synthesizer.domain_["gender"].levels
    ('Female', 'Male')
    >>> synthesizer.sample(1000).shape
    (1000, 3)
    """

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-9,
        domain: Mapping[Any, Any] | str | None = None,
        marginals: Sequence[Any] | str = "auto",
        impossible: Sequence[Mapping[Any, Any] | str] | None = None,
        analyses: Sequence[Analysis] | None = None,
        previous: Release | None = None,
        neighbors: str = "replace",
        budget: PrivacyBudget | None = None,
        noise_seed: Seed = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.domain = domain
        self.marginals = marginals
        self.impossible = impossible
        self.analyses = analyses
        self.previous = previous
        self.neighbors = neighbors
        self.budget = budget
        self.noise_seed = noise_seed
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Measure the table, and make its release.

        Each call spends `epsilon` again. Input is checked before any is spent.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The private table, from pandas, polars or NumPy. Without `groups`, one row
            is one person.
        y : array-like of shape (n_samples,), default=None
            A column that analyses will predict. It becomes the last column, named
            after the Series or "target", and gets a larger share of the budget.
        sample_weight : array-like of shape (n_samples,), str or None, default=None
            Survey weights, or the name of their column, which is then not released.
        groups : array-like of shape (n_samples,), str or None, default=None
            The label of each row's person or household, or the name of that column,
            which is then not released. The guarantee covers a whole group.

        Returns
        -------
        self
            The fitted synthesizer.
        """
        X, design = split_design(X, sample_weight, groups)
        return self._fit(X, y, design=design)

    def _make_release(
        self,
        X: Any,
        y: Any,
        y_is_class: bool,
        design: SurveyDesign | None,
        rng: np.random.Generator,
    ) -> Release:
        config = PrivacyConfig(self, design)
        solver_options = check_n_jobs(self.n_jobs), self.verbose
        table = read_table(X, y)
        target = None if y is None else get_target_name(y)
        is_predictive = is_for_prediction(self, target, design)
        if self.previous is None:
            release = self._make_first_release(
                table, target, y_is_class, is_predictive, config, solver_options
            )
        else:
            release = make_follow_up(
                self.previous,
                table,
                target,
                self.marginals,
                self.analyses,
                config,
                solver_options,
            )
        for note in release.privacy_.notes:
            warnings.warn(note, NoiseDominatesWarning, stacklevel=4)
        return release

    def _make_first_release(
        self,
        table: Table,
        target: Hashable | None,
        y_is_class: bool,
        is_predictive: bool,
        config: PrivacyConfig,
        solver_options: tuple[int, int],
    ) -> Release:
        specs = read_column_specs(
            table, self.domain, config.observed, target if y_is_class else None
        )
        if is_predictive and config.epsilon < np.inf:
            return make_predictive_release(table, specs, config)
        marginals = "auto" if is_predictive else self.marginals
        rules, specs = check_impossible(self.impossible, table, specs)
        expressions = [rule for rule in rules if isinstance(rule, str)]
        names, declarations = [*table.columns], parse_domain(self.domain, table.types)
        types = {spec.name: spec.type for spec in specs}
        requests = parse_requests(self.analyses, types, declarations)
        workload = Workload.parse(marginals, names, target is not None)
        workload = workload.add_marginals(list_marginals(requests, names))
        plan = MeasurementPlan(
            table,
            specs,
            workload,
            config.epsilon,
            config.delta,
            config.neighbors,
            target,
            1 - ANALYSIS_SHARE * bool(requests),
            config.design,
        )
        config.charge_budget()

        if config.epsilon == np.inf and "auto" in marginals:
            privacy = config.make_statement({}, specs)
            result, codes = plan.copy_codes()
            schema = Schema(table.container, result.codecs, expressions)
            counts = np.ones(table.n_rows)
            if config.design is not None:
                counts = config.design.compute_effective_weights()
            rows = BootstrapPopulationPosterior(
                schema, codes[:, counts > 0], counts[counts > 0]
            )
            return Release(
                schema, rows, privacy, [], max(round(counts.sum()), 1), target
            )

        result = finalize_domain(plan.run(config.noise))
        schema = Schema(table.container, result.codecs, expressions)
        masks = [schema.build_rule_masks(r) for r in rules if not isinstance(r, str)]
        posterior = MarginalPopulationPosterior(
            schema, result.measurements, masks, result.n_rows, *solver_options
        )
        primary_marginals = [
            *workload.listed,
            *workload.with_target,
        ] or workload.marginals
        notes = make_marginal_notes(
            specs, posterior, primary_marginals, result.incomplete
        )
        spent = Counter(result.spent)
        if requests:
            accountant = config.make_accountant(ANALYSIS_SHARE * plan.total_rho)
            posterior, failures = add_analyses(
                posterior,
                table,
                requests,
                workload,
                accountant,
                config.design,
                result.max_weight,
            )
            spent.update(accountant.spent)
            notes += failures
        privacy = config.make_statement(spent, specs, bool(rules), result.max_weight)
        return Release(
            schema,
            posterior,
            replace(privacy, notes=notes),
            posterior.measurements,
            posterior.evidence.n_rows,
            target,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
