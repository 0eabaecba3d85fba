"""Sphinx's settings for the API reference, which `make docs` builds."""

import sys
from pathlib import Path

import truerate

sys.path.insert(0, str(Path(__file__).parent))

project = "truerate"
version = release = truerate.__version__
extensions = ["sphinx.ext.autodoc", "public_names"]
html_theme = "furo"
html_title = f"truerate {version}: API reference"
html_show_copyright = html_copy_source = False
toc_object_entries_show_parents = "hide"
smartquotes = False
maximum_signature_line_length = 90

autodoc_mock_imports = ["pyspark", "torch"]
autodoc_member_order = "bysource"
# Columns and frames share no static type, so most hints would read "Any".
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # Listed, so that `public_names` can refuse them.
    "undoc-members": True,
    "inherited-members": "AttributeError, BaseException, Mapping, Module, tuple",
}

# A word in backticks is a link if it is a public name. One that must be, such as `Model.predict` or
# `truerate.bias`, fails the build if it is not.
default_role = "py:obj"
nitpicky = True
nitpick_ignore_regex = [("py:obj", r"(?s)(?!truerate\.|[A-Z][A-Za-z]+(\.\w+)?$).*|None|True|False")]
