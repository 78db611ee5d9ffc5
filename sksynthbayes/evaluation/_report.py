"""The HTML report of a comparison."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
import pandas as pd

from ..privacy.accounting.statement import PrivacyStatement
from ._html import Content, make_chart, make_element, make_table

_PREAMBLE = "<!DOCTYPE html><!-- sksynthbayes comparison -->"
SIGNATURE = _PREAMBLE.encode()
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MAX_LISTED_PAIRS = 30

type Shares = Mapping[tuple[Hashable, ...], pd.DataFrame]


def render_report(
    privacy: PrivacyStatement,
    margins: pd.DataFrame,
    pairs: pd.DataFrame,
    shares: Shares,
    analyses: Mapping[str, pd.DataFrame],
    notes: Sequence[str],
    level: float,
) -> str:
    """Return the document for the fields of a `ReleaseComparison`."""
    title = "The release beside the real rows"
    head = make_element(
        "head",
        make_element("meta", charset="utf-8"),
        make_element(
            "meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}
        ),
        make_element("meta", name="viewport", content="width=device-width"),
        make_element("title", f"Confidential: {title}"),
        make_element("style", (files(__package__) / "report.css").read_text("utf-8")),
    )
    banner = make_element(
        "header",
        make_element("strong", "CONFIDENTIAL. "),
        "This report holds exact statistics and values of the private table. No "
        "privacy guarantee covers it. Never publish it or hand it over.",
    )
    main = make_element(
        "main",
        make_element("h1", title),
        make_element("h2", "Privacy statement of the release"),
        make_element("p.statement", str(privacy)),
        *_render_notes(notes),
        *_render_analyses(analyses, level),
        *_render_margins(margins, shares),
        *_render_pairs(pairs, shares),
    )
    root = make_element("html", head, make_element("body", banner, main), lang="en")
    return f"{_PREAMBLE}\n{tostring(root, 'unicode', method='html')}\n"


def _format_share(share: float) -> str:
    return f"{share:.1%}"


def _format_pair(names: Sequence[Hashable]) -> str:
    return " × ".join(map(str, names))


def _format_estimate(mean: float, lower: float, upper: float) -> str:
    return "absent" if np.isnan(mean) else f"{mean:.4g} ({lower:.4g}, {upper:.4g})"


def _make_caption(text: str) -> Element:
    keys = (make_element(f"span.key.{name}", name) for name in ("real", "synthetic"))
    return make_element("p", *keys, text)


def _render_notes(notes: Sequence[str]) -> Iterator[Element]:
    if notes:
        yield make_element("h2", "Warnings")
        yield make_element("ul", *(make_element("li", note) for note in notes))


def _render_analyses(
    analyses: Mapping[str, pd.DataFrame], level: float
) -> Iterator[Element]:
    if not analyses:
        return
    yield make_element("h2", "Analyses")
    yield _make_caption(
        f"Estimates with {100 * level:g}% intervals, each row on its own scale. The "
        "vertical line is 0. The synthetic interval is wider by the privacy noise, and "
        "should nearly always cover the real estimate."
    )
    header = ["Parameter", "Real", "Synthetic", "", "Width ratio", "Covered"]
    for name, table in analyses.items():
        yield make_element("h3", name)
        rows = map(_make_parameter_row, table.itertuples())
        yield make_element("div.scroll", make_table(header, rows))


def _make_parameter_row(row: Any) -> list[Content]:
    real = row.real_lower, row.real_upper
    synthetic = row.synthetic_lower, row.synthetic_upper
    limits = np.fmin(real[0], synthetic[0]), np.fmax(real[1], synthetic[1])
    zero = 0.0 if limits[0] <= 0 <= limits[1] else np.nan
    return [
        str(row.Index),
        _format_estimate(row.real_mean, *real),
        _format_estimate(row.synthetic_mean, *synthetic),
        make_chart(limits, real=real, synthetic=synthetic, zero=(zero, zero)),
        "" if np.isnan(row.width_ratio) else f"{row.width_ratio:.1f}",
        "yes" if row.is_covered else make_element("strong.alert", "no"),
    ]


def _render_margins(margins: pd.DataFrame, shares: Shares) -> Iterator[Element]:
    yield make_element("h2", "Columns")
    yield _make_caption(
        "Shares of the rows, the most distant column first. The black line spans the "
        "synthetic data sets. A distance is the share of rows that would have to move "
        "to another bin. Sampling is the distance of a resample of the real rows."
    )
    yield make_element(
        "div.cards",
        *(
            _make_card(str(name), distances, _make_margin_table(shares[name,]))
            for name, distances in margins.iterrows()
        ),
    )


def _make_card(title: str, distances: pd.Series, *content: Element) -> Element:
    summary = "Distance {:.1%}; sampling {:.1%}".format(
        *distances[["distance", "sampling_distance"]]
    )
    return make_element(
        "section", make_element("h3", title), make_element("p", summary), *content
    )


def _make_margin_table(shares: pd.DataFrame) -> Element:
    limits = 0.0, shares.max(axis=None)
    rows = (
        [
            label,
            *map(_format_share, (real, mean)),
            make_chart(limits, real=(0, real), synthetic=(0, mean), range=(low, high)),
        ]
        for (label,), real, mean, low, high in shares.itertuples()
    )
    return make_table(["", "Real", "Synthetic", ""], rows)


def _render_pairs(pairs: pd.DataFrame, shares: Shares) -> Iterator[Element]:
    if pairs.empty:
        return
    listed = pairs[:_MAX_LISTED_PAIRS]
    yield make_element("h2", "Pairs of columns")
    yield _make_caption(
        f"The {len(listed)} most distant of {len(pairs):,} pairs. Association is "
        "Cramér's V, from 0 for independent columns to 1."
    )
    header = ["Pair", "Distance", "Sampling", "Real V", "Synthetic V", ""]
    rows: Iterator[list[Content]] = (
        [
            _format_pair(names),
            *map(_format_share, distances),
            f"{real:.2f}",
            f"{synthetic:.2f}",
            make_chart((0, 1), real=(0, real), synthetic=(0, synthetic)),
        ]
        for names, *distances, real, synthetic in listed.itertuples()
    )
    yield make_element("div.scroll", make_table(header, rows))
    for names, cells in shares.items():
        if len(names) == 2:
            grids = (_make_pair_grid(cells, side) for side in ("real", "synthetic"))
            content = make_element("div.grids", *grids)
            yield _make_card(_format_pair(names), pairs.loc[names], content)


def _make_pair_grid(cells: pd.DataFrame, side: str) -> Element:
    """Return a heat map of one side's percentages, on the scale of both sides."""
    largest = cells[["real", "synthetic"]].max(axis=None)
    grid = cells[side].groupby(level=[0, 1], sort=False).sum().unstack(sort=False)

    def make_cell(share: float) -> Element:
        style = f"--strength:{np.sqrt(share / largest):.2f}"
        return make_element("div", f"{100 * share:.1f}", style=style)

    rows = ([label, *map(make_cell, shares)] for label, *shares in grid.itertuples())
    table = make_table([f"{side}, %", *grid.columns], rows)
    return make_element(f"div.scroll.grid.{side}", table)
