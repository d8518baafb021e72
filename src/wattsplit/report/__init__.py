"""The report: one HTML file that works offline, on a phone and in print."""

from wattsplit.report.charts import bars
from wattsplit.report.palette import colours
from wattsplit.report.shell import render_page, write_page

__all__ = ["bars", "colours", "render_page", "write_page"]
