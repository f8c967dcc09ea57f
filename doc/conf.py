"""Build with: sphinx-build -W doc doc/_build"""

import os
import re
import sys
import tempfile
from pathlib import Path

import sklearn_ale

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "sklearn_ale"
copyright = "2026, the sklearn_ale developers"
release = sklearn_ale.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
    "guide_plot",
]
exclude_patterns = ["_build", "_templates", "examples", "guide/setup"]
templates_path = ["_templates"]
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = "sklearn_ale"
html_show_sourcelink = False
html_theme_options = {"navigation_with_keys": False}

# The guide's blocks import all that they use, and may write files.
_scratch = tempfile.TemporaryDirectory()
plot_working_directory = _scratch.name
html_extra_path = [_scratch.name]  # where a page can link to them
plot_pre_code = "from guide_plot import record as print"
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False

# The income example needs a file that the project does not carry.
if adult := os.environ.get("SKLEARN_ALE_ADULT"):
    os.environ["SKLEARN_ALE_ADULT"] = str(Path(adult).resolve())
skipped = "$^" if adult and Path(adult).exists() else re.escape("plot_3_income")
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": rf"^(?!.*{skipped}).*plot_",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "capture_repr": (),
    "abort_on_example_error": True,
}
