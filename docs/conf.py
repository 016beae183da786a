"""Sphinx's settings, for `make docs`."""

from importlib import metadata

project, release = "fsic_fast", metadata.version("fsic_fast")
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme = "pydata_sphinx_theme"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
# scikit-learn's docstrings of these link to its own manual.
autodoc_default_options["exclude-members"] = "get_metadata_routing, set_output"
# The classes list their attributes in their docstrings.
numpydoc_show_class_members = False
templates_path = ["templates"]
exclude_patterns = ["templates"]
