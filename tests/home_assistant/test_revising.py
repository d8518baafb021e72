"""The sums that are written, for any stored state and any new figures."""

import json

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from wattsplit.home_assistant import revising
from wattsplit.home_assistant.hours import LONGEST
from wattsplit.home_assistant.ids import part_ids, sign_of, statistic_id
from wattsplit.home_assistant.recorder import Recorder, Rows
from wattsplit.home_assistant.shares import adds_up, fitted

HOURS = np.arange(12) * 3600
IDS = ["wattsplit:a", "wattsplit:b", "wattsplit:solar_generated"]
figures = st.lists(st.sampled_from([0.0, 0.0, 1.0, 7.0, 500.0]), min_size=12, max_size=12)
estimates = st.dictionaries(st.sampled_from(IDS), figures).map(lambda d: pd.DataFrame(d, HOURS))


def as_rows(sums):
    return {id: Rows(0.0, own.sort_index().diff().fillna(own)) for id, own in sums.items()}


def as_table(sums):
    columns = {id: rows.energy for id, rows in as_rows(sums).items()}
    return pd.DataFrame(columns, dtype=float).reindex(HOURS).fillna(0)


@given(figures, st.lists(st.tuples(estimates, st.integers(0, 12)), min_size=1, max_size=3))
def test_no_write_makes_an_hour_negative_or_counts_it_twice(watts, runs):
    """Each run is cut short after some writes, but for the last."""
    use, sums, before = pd.Series(watts, HOURS) - 1, {}, revising._NEW_ROWS
    revising._NEW_ROWS = 4
    try:
        for number, (table, writes) in enumerate(runs, 1):
            wanted = fitted(table, use)
            assert adds_up(wanted, use).all()
            plan = list(revising.revisions(as_rows(sums), wanted))
            for id, new in plan if number == len(runs) else plan[:writes]:
                sums[id] = new.combine_first(sums[id]) if id in sums else new
                stored = as_table(sums)
                assert (stored >= 0).all(axis=None)
                loads = stored.drop(columns=IDS[2], errors="ignore").sum(axis=1)
                assert (loads <= (use + stored.get(IDS[2], 0)).clip(lower=0)).all()
    finally:
        revising._NEW_ROWS = before
    assert as_table(sums).sub(wanted, fill_value=0).eq(0).all(axis=None)
    assert list(revising.revisions(as_rows(sums), wanted)) == []


@given(
    st.text() | st.sampled_from(["_a", "a _(b)", "Küche", "冷蔵庫", "heat generated", "x" * 300])
)
def test_any_name_makes_a_valid_id_of_a_load(name):
    source, _, own = (id := statistic_id(name or "a")).partition(":")
    assert source == "wattsplit"
    assert all(word.isascii() and word.isalnum() for word in own.split("_"))
    assert (sign_of(id), id.lower()) == (1, id)


def test_all_the_hours_of_a_large_site_fit_in_one_message():
    class Connection:
        events, sizes = [], []

        def call(self, command, **fields):
            self.sizes.append(len(json.dumps(fields, separators=(",", ":"))))
            config = {"migration_in_progress": False, "recording": True, "version": "2026.12.4"}
            return [] if "metadata" in command else config | {"state": "RUNNING"}

    sums = pd.Series(987_654_321_123_456.0, np.arange(0, LONGEST, 3600))
    Recorder(connection := Connection()).write("wattsplit:other", "Other", sums)
    assert 3 << 20 < max(connection.sizes) < (4 << 20) - 100


def test_an_unnamed_load_keeps_its_id_while_its_power_wavers():
    in_use = ["wattsplit:load_4300w", "wattsplit:load_2000w", "wattsplit:load_900w"]
    ids = part_ids(["load_4400w", "load_4500w", "load_2100w", "load_2000w", "load_600w"], in_use)
    watts = [id.removeprefix("wattsplit:load_") for id in ids.values()]
    assert watts == ["4300w", "4500w", "2100w", "2000w", "600w"]
