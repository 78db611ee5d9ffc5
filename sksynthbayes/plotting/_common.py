"""Helpers for all Displays: axes, text escaping and parameter selection."""

from numbers import Integral
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._utils.messages import format_values
from ..analysis import Analysis
from ..domain.names import check_names


def get_or_create_axes(ax: Any, n_columns: int = 1, **options: Any) -> Any:
    """Return `ax`, or else new axes in a new figure."""
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib. Install it, or sksynthbayes[plot]."
        ) from error
    return plt.subplots(1, n_columns, layout="constrained", **options)[1]


def escape_mathtext(text: Any) -> str:
    """Escape `text` so that matplotlib does not parse it as mathtext."""
    return str(text).replace("$", r"\$")


def add_to_legend(ax: Any, *entries: tuple[Any, Any], **options: Any) -> None:
    """Label the artists in `entries`, and add them to the legend of `ax`.

    Matplotlib itself would omit a label that starts with an underscore.
    """
    for artist, name in entries:
        # A zero-width space hides the underscore, also from a later ax.legend().
        text = escape_mathtext(name)
        artist.set_label("\N{ZERO WIDTH SPACE}" * text.startswith("_") + text)
    ax.legend(**{"fontsize": "small"} | options)


def get_parameter_names(mixture: Any, allow_analysis: bool = False) -> list[str]:
    """Return the names of a fitted mixture's parameters, or an analysis's."""
    if hasattr(mixture, "fit"):
        check_is_fitted(mixture)
    is_analysis = allow_analysis and isinstance(mixture, Analysis)
    if not is_analysis and not hasattr(mixture, "component_draws_"):
        raise ValueError(
            "mixture must be a fitted MixturePosteriorEstimator whose estimator has a "
            "posterior, such as BayesianLogisticRegression."
        )
    return [*mixture.parameter_names_]


def find_parameter_indices(
    names: list[str], requested: Any, argument_name: str = "parameter"
) -> list[int]:
    """Return the indices of parameters given by name or index; None selects all."""
    if requested is None:
        return [*range(len(names))]
    entries = [requested] if isinstance(requested, str | Integral) else list(requested)
    for i, entry in enumerate(entries):
        if isinstance(entry, Integral) and -len(names) <= int(entry) < len(names):
            entries[i] = names[int(entry)]
        elif entry not in names:
            shown = format_values(names, max_count=20)
            raise ValueError(
                f"{argument_name} must be an index, or one of {shown}; got {entry!r}."
            )
    return [
        names.index(str(name)) for name in check_names(argument_name, entries, names)
    ]
