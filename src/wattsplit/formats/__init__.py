"""Files and pandas objects to Readings."""

from wattsplit.formats.options import ReadOptions, UnclearError
from wattsplit.formats.sources import Source, read, read_site

__all__ = ["ReadOptions", "Source", "UnclearError", "read", "read_site"]
