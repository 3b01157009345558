"""Public video benchmarks. Each name is a module here with a `load` function."""

from tricd_hf.data.benchmarks.protocol import SUITE

NAMES = (*SUITE,)
"""A new benchmark goes after the suite, so that it does not enter Video-ToC's averages."""
