import json
import pickle
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

import wattsplit
from wattsplit import WattsplitError
from wattsplit.model import archive
from wattsplit.simulate import simulate_home


def members():
    with zipfile.ZipFile(archive.BUILTIN) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def repack(path, changes):
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in (members() | changes).items():
            if content is not None:
                packed.writestr(name, content)
    return path


def card_with(**fields):
    return {"card.json": json.dumps(json.loads(members()["card.json"]) | fields)}


def test_a_model_is_one_file_at_exactly_the_path_given(tmp_path):
    wattsplit.load_model().save(tmp_path / "my.model")
    assert [path.name for path in tmp_path.iterdir()] == ["my.model"]
    with zipfile.ZipFile(tmp_path / "my.model") as packed:
        assert json.loads(packed.read("card.json"))["format_version"] == 2
        assert "stem.weight" in safetensors.numpy.load(packed.read("network-0.safetensors"))
    assert wattsplit.load_model(tmp_path / "my.model").card == wattsplit.load_model().card


def external_tensor():
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[1])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="secret.txt")
    return tensor


@pytest.mark.parametrize("place", ["initializer", "constant", "subgraph", "sparse", "function"])
def test_external_data_is_refused_wherever_it_hides(tmp_path, place):
    model = onnx.load_from_string(members()["network-0.onnx"])
    constant = helper.make_node("Constant", [], ["w"], value=external_tensor())
    if place == "initializer":
        model.graph.initializer.append(external_tensor())
    elif place == "constant":
        model.graph.node.append(constant)
    elif place == "subgraph":
        branch = helper.make_graph([constant], "branch", [], [])
        model.graph.node.append(helper.make_node("If", ["c"], [], then_branch=branch))
    elif place == "sparse":
        model.graph.sparse_initializer.add().values.CopyFrom(external_tensor())
    else:
        model.functions.add().node.append(constant)
    path = repack(tmp_path / "model", {"network-0.onnx": model.SerializeToString()})
    with pytest.raises(WattsplitError, match="external data"):
        wattsplit.load_model(path)


@pytest.mark.parametrize(
    ("operator", "domain"),
    [
        *(("EPContext", "com.microsoft"), ("Gelu", "com.microsoft"), ("Scaler", "ai.onnx.ml")),
        *((name, "") for name in ("Loop", "Scan", "SequenceMap", "RandomNormal", "ImageDecoder")),
        ("SimplifiedLayerNormalization", ""),  # ONNX Runtime's own, in the standard's domain
    ],
)
def test_operators_beyond_arithmetic_are_refused(tmp_path, operator, domain):
    model = onnx.load_from_string(members()["network-0.onnx"])
    model.graph.node.append(helper.make_node(operator, [], [], domain=domain))
    path = repack(tmp_path / "model", {"network-0.onnx": model.SerializeToString()})
    with pytest.raises(WattsplitError, match=operator):
        wattsplit.load_model(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (lambda: {"card.json": None}, "holds no card.json"),
        (lambda: {"card.json": "[1]"}, "no format version"),
        (lambda: {"card.json": "[" * 100_000}, "damaged"),
        (lambda: {"network-0.onnx": b"\xff" * 40}, "not an ONNX graph"),
        (lambda: card_with(format_version=99), "Upgrade wattsplit"),
        (lambda: card_with(networks=[]), "card's networks"),
        (lambda: card_with(format_version=1, networks=[3]), "lists no networks"),
    ],
)
def test_a_damaged_model_names_its_fault(tmp_path, changes, cause):
    with pytest.raises(WattsplitError, match=cause):
        wattsplit.load_model(repack(tmp_path / "model", changes()))


def test_a_card_that_does_not_match_its_graph_gives_no_figures(tmp_path):
    network = json.loads(members()["card.json"])["networks"][0]
    network["appliances"].pop()
    path = repack(tmp_path / "model", card_with(networks=[network]))
    with pytest.raises(WattsplitError, match="does not match its card"):
        wattsplit.split(simulate_home(days=0.25), path)


@given(where=st.floats(0, 0.999), cut=st.booleans())
def test_a_cut_or_flipped_byte_is_refused_or_harmless(tmp_path_factory, where, cut):
    content = np.frombuffer(archive.BUILTIN.read_bytes(), np.uint8).copy()
    content[int(where * len(content))] ^= 0xFF
    path = tmp_path_factory.getbasetemp() / "flipped"
    path.write_bytes(content[: int(where * len(content)) if cut else None].tobytes())
    try:
        model = wattsplit.load_model(path)
    except WattsplitError as error:
        assert "damaged" in str(error)
    else:
        assert not cut
        assert model.networks[0].graph == wattsplit.load_model().networks[0].graph


def test_a_pickle_is_never_opened(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "model").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(WattsplitError, match="no wattsplit model"):
        wattsplit.load_model(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_an_archive_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1 << 20)
    with pytest.raises(WattsplitError, match="more than 1 MB"):
        wattsplit.load_model(repack(tmp_path / "model", {"padding": bytes(1 << 20)}))


def test_a_standard_name_cannot_be_given_another_meaning(tmp_path):
    model = onnx.load_from_string(members()["network-0.onnx"])
    model.functions.add(name="Relu").node.append(helper.make_node("Relu", ["x"], ["y"]))
    path = repack(tmp_path / "model", {"network-0.onnx": model.SerializeToString()})
    with pytest.raises(WattsplitError, match="operators of its own"):
        wattsplit.load_model(path)


def test_only_the_builtin_model_itself_travels_by_name():
    model = wattsplit.load_model()
    assert pickle.loads(pickle.dumps(model)) is model
    changed = model.with_networks(model.networks[1:])
    copy = pickle.loads(pickle.dumps(changed))
    assert copy.digest == changed.digest != model.digest
