"""Input and output on an S3-compatible server."""

import io

import fsspec
import pandas as pd
import pytest

from wattsplit import WattsplitError

moto = pytest.importorskip("moto.server")
pytest.importorskip("s3fs")


@pytest.fixture(scope="module")
def s3(s3_settings):
    port = int(s3_settings["AWS_ENDPOINT_URL"].rpartition(":")[2])
    with pytest.MonkeyPatch.context() as patch:
        for name, value in s3_settings.items():
            patch.setenv(name, value)
        server = moto.ThreadedMotoServer("127.0.0.1", port, verbose=False)
        server.start()
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("meters")
        yield store
        server.stop()


def test_files_and_a_data_set_from_s3_to_s3(s3, run, home):
    def result(name):
        return io.BytesIO(s3.cat_file(f"meters/in/out/{name}"))

    def kwh():
        return pd.read_parquet(result("summary.parquet")).groupby("meter")["kwh"].sum().to_dict()

    homes = {name: home(seed) for seed, name in enumerate(["a[1] +%20*", "b", "007", "7"])}
    for name in list(homes)[:2]:
        s3.pipe_file(f"meters/in/{name}.csv", homes[name].to_csv(index=False).encode())
    rows = pd.concat([homes[name].assign(meter=name) for name in ("007", "7")])
    s3.pipe_file("meters/in/year=2024/part-0.parquet", rows.to_parquet(index=False))
    s3.pipe_file("meters/in/bad.csv", b"nothing")
    s3.pipe_file("meters/input of another.csv", b"nothing")
    places = {"source": "s3://meters/in", "out": "s3://meters/in/out/"}

    assert run(**places).failed == 1
    assert kwh() == pytest.approx({name: t["mains"].sum() / 2000 for name, t in homes.items()})
    assert list(pd.read_csv(result("failed.csv"))["meter"]) == ["bad"]

    s3.rm_file("meters/in/bad.csv")
    s3.rm_file("meters/in/a[1] +%20*.csv")
    del homes["a[1] +%20*"]
    homes["b"] = home(9)
    s3.pipe_file("meters/in/b.csv", homes["b"].to_csv(index=False).encode())
    fleet = run(**places)
    assert (fleet.meters, fleet.unchanged, fleet.removed, fleet.failed) == (3, 2, 1, 0)
    assert kwh() == pytest.approx({name: t["mains"].sum() / 2000 for name, t in homes.items()})
    watts = pd.read_parquet("meters/in/out/watts", filesystem=s3)
    assert watts["meter"].value_counts().to_dict() == dict.fromkeys(homes, 144)
    assert set(pd.read_parquet("meters/in/out/removed", filesystem=s3)["meter"]) == {"a[1] +%20*"}
    with pytest.raises(WattsplitError, match="another input"):
        run(source="s3://meters/in/b.csv", out=places["out"])
    assert run(source="s3://meters/in/b.csv", out="s3://meters/one").meters == 1


def test_a_missing_bucket(s3, run, source, home):
    home(0).to_parquet(source / "a.parquet")
    with pytest.raises(WattsplitError, match="cannot read s3://nothing/in"):
        run(source="s3://nothing/in")
    with pytest.raises(WattsplitError, match="cannot write s3://nothing/out"):
        run(out="s3://nothing/out")
