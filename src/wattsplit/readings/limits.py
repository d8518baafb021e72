"""The most that wattsplit reads. docs/files.md states the same figures."""

MAX_BYTES = 4 << 30  # of a file, and of what an archive or a workbook expands to
MAX_EXPANSION = 200  # times the archive's own size; meter data packs 3 to 50 times
MAX_FILES = 5_000  # in one call, folder or archive
MAX_ROWS = 100_000_000  # three years of 1-second readings
MAX_COLUMNS = 2_000  # a row per day at one minute has 1,440
MAX_VALUES = 400_000_000  # rows times columns
MAX_LINE_BYTES = 1 << 20
MAX_SHEET_CELLS = 30_000_000
MAX_XML_BYTES = 512 << 20
MAX_XML_DEPTH = 32  # Green Button needs 8
MAX_SPAN_YEARS = 40
MAX_ROWS_PER_READING = 200  # what gaps and held values may add, beyond the first FREE_ROWS
FREE_ROWS = 2_000_000
