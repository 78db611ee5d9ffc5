"""Builders of HTML elements. Text enters only as a node, which is always escaped."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

import numpy as np

type Content = Element | str


def make_element(selector: str, *children: Content, **attributes: str) -> Element:
    """Return the element "tag" or "tag.class", with `children` in order."""
    tag, *classes = selector.split(".")
    element = Element(
        tag, attributes | ({"class": " ".join(classes)} if classes else {})
    )
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def make_table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    """Return a table whose first column holds the rows' labels."""

    def make_row(label: Content, *cells: Content) -> Element:
        return make_element(
            "tr",
            make_element("th", make_element("bdi", label), scope="row"),
            *(make_element("td", cell) for cell in cells),
        )

    titles = (make_element("th", make_element("bdi", t), scope="col") for t in header)
    return make_element(
        "table",
        make_element("thead", make_element("tr", *titles)),
        make_element("tbody", *(make_row(*row) for row in rows)),
    )


def make_chart(limits: tuple[float, float], **spans: tuple[float, float]) -> Element:
    """Return a strip that shows `limits`, with a mark of each CSS class in `spans`."""
    low, high = limits
    marks = []
    for name, ends in spans.items():
        if np.isfinite([*ends, low, high]).all():
            start, stop = 100 * (np.array(ends) - low) / (high - low or 1)
            style = f"left:{start:.1f}%;width:{stop - start:.1f}%"
            marks.append(make_element(f"span.{name}", style=style))
    return make_element("div.chart", *marks)
