"""Sphinx configuration."""

import re
from importlib.metadata import version as installed_version

project = "sksynthbayes"
release = installed_version(project)
copyright = "the sksynthbayes developers"

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "ignore_pattern": "paper",
    "download_all_examples": False,
    "write_computation_times": False,
}


def _escape_fitted_names(app, what, name, obj, options, lines):
    """Keep a shape such as (n_features_in_,) from being read as a link."""
    lines[:] = [re.sub(r"\b(n_\w+)_(?=[,)])", r"\1\\_", line) for line in lines]


def setup(app):
    """Register the docstring filter."""
    app.connect("autodoc-process-docstring", _escape_fitted_names)
