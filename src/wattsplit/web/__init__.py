"""The local page and its HTTP API: a thin door onto reading, splitting, pricing and the report."""
