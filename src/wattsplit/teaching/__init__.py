"""Adapting a model to one site: from marked runs, a smart plug's log or sub-meters."""
