import traceback

import pytest

from wattsplit import WattsplitError
from wattsplit.fleet.store import Store


@pytest.mark.parametrize(
    "address",
    [
        "memory://ann:s3cret@host/meters",
        "memory://ann:s3cret/+@s3cret@host/meters",
        "memory://s3cret@host/meters",
        "memory://host/meters?sig=s3cret",
        "nonsense://ann:s3cret@host/meters",
    ],
)
def test_no_error_repeats_a_secret_in_an_address(address):
    def fail():
        with (store := Store.at(address)).trying("read"):
            raise OSError(f"no such bucket: {store.root}")

    with pytest.raises(WattsplitError, match="://host/meters: ") as caught:
        fail()
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("address", ["memory://host:22/a@b", "memory://a/10:30@b", "a@b?"])
def test_other_addresses_are_named_in_full(address):
    assert Store.at(address).name == address
