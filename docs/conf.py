"""Build the manual: python run.py docs"""

import logging

from numpydoc.xref import DEFAULT_LINKS

import truncsurv
from truncsurv.results.result import Result

project = "truncsurv"
author = copyright = "The truncsurv developers"
version = release = truncsurv.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.intersphinx"]
exclude_patterns = ["_build"]
default_role = "py:obj"
myst_heading_anchors = 3

autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "show-inheritance": True,
    # Members that come from these classes, or from their own bases, belong to other manuals.
    "inherited-members": "BaseException, Model, object, tuple",
}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
numpydoc_xref_param_type = True
numpydoc_xref_ignore = "all"
numpydoc_xref_aliases = {
    # numpydoc links these words to the manuals of Python and NumPy, which this build does not load.
    **{word: word for word in DEFAULT_LINKS},
    "Column": "astropy.table.Column",
    "QTable": "astropy.table.QTable",
    "Quantity": "astropy.units.Quantity",
    "Table": "astropy.table.Table",
    **{name: f"~truncsurv.{name}" for name in ("Catalog", "Distribution", "Estimate", "Sample", "Survey")},
}

intersphinx_mapping = {"astropy": ("https://docs.astropy.org/en/stable/", None)}
intersphinx_timeout = 5

html_theme_options = {"description": "Censored and truncated astronomical data", "page_width": "1150px"}


def allow_offline(record):
    """Without a network, astropy's names lose their links. That is worth a note, but is no fault of the manual."""
    if "failed to reach any of the inventories" in str(record.msg):
        record.levelno, record.levelname = logging.INFO, "INFO"
    return True


def hide_result_signature(app, what, name, value, options, signature, annotation):
    """Users never build a result, and its constructor's arguments are private."""
    return ("", None) if what == "class" and issubclass(value, Result) else None


def setup(app):
    logging.getLogger("sphinx.sphinx.ext.intersphinx").addFilter(allow_offline)
    app.connect("autodoc-process-signature", hide_result_signature, priority=400)
