"""Reduce and measure hallucination in video language models.

Importing the package makes `omnivchall` known to datasets and `omnivchall_acc` to evaluate.
The names in __init__.pyi load on first use, since torch takes seconds to import.
"""

import importlib

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
importlib.import_module("tricd_hf.bare_names").install()  # it reads the version
