"""Weights that are stored beside the model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import turnout
from node_models import assert_same, f32, floats, graph, i64, model, node, value

WEIGHTS = floats(2000)


def external(name, array_shape, dtype=np.float32, **entries):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    tensor = TensorProto(name=name, data_type=number, dims=array_shape, data_location=TensorProto.EXTERNAL)
    for key, text in entries.items():
        tensor.external_data.add(key=key, value=str(text))
    return tensor


def write(path, stored, *tensors):
    stored.graph.initializer.extend(tensors)
    path.write_bytes(stored.SerializeToString())
    return path


def negating(folder, **entries):
    return write(folder / "model.onnx", model([node("Neg", "w", "y")], [], ["y"]), external("w", [2000], **entries))


@pytest.mark.parametrize("one_file", [True, False])
def test_shapes_attributes_and_subgraphs_stored_externally(tmp_path, one_file):
    constant = node("Constant", "", "offset", value=numpy_helper.from_array(WEIGHTS, "offset"))
    then_branch = graph([constant, node("Add", "offset own", "sum")], [], ["sum"], {"own": f32(1)})
    nodes = [
        node("If", "yes", "flat", then_branch=then_branch, else_branch=graph([], [], ["w"])),
        node("Reshape", "flat shape", "y"),
    ]
    stored = model(nodes, [value("yes", bool, [])], ["y"], {"shape": i64([40, 50]), "w": -WEIGHTS})
    options = {"size_threshold": 0, "convert_attribute": True, "all_tensors_to_one_file": one_file}
    onnx.save(stored, tmp_path / "model.onnx", save_as_external_data=True, **options)
    assert len(list(tmp_path.iterdir())) == (2 if one_file else 5)
    loaded = turnout.InferenceSession(tmp_path / "model.onnx")
    assert_same(loaded.run(None, {"yes": np.array(True)})[0], WEIGHTS.reshape(40, 50) + 1)
    assert_same(loaded.run(None, {"yes": np.array(False)})[0], -WEIGHTS.reshape(40, 50))


def test_a_misaligned_offset_and_no_length(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/data").write_bytes(b"abc" + WEIGHTS.tobytes() + b"def")
    path = negating(tmp_path, location="./parts/data", offset=3)
    assert_same(turnout.InferenceSession(path).run(None, {})[0], -WEIGHTS)


def test_links_as_in_a_download_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    (blobs / "1234").write_bytes(WEIGHTS.tobytes())
    (snapshot / "data").symlink_to("../blobs/1234")
    (snapshot / "model.onnx").symlink_to(negating(blobs, location="data"))
    assert_same(turnout.InferenceSession(snapshot / "model.onnx").run(None, {})[0], -WEIGHTS)


@pytest.mark.parametrize("shared", ["data", "model.onnx", "data model.onnx"])
def test_links_into_the_shared_store_of_hugging_faces_cache(tmp_path, shared):
    blobs, snapshot = tmp_path / "models--a--b/blobs", tmp_path / "models--a--b/snapshots/main/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    (blobs / "data").write_bytes(WEIGHTS.tobytes())
    negating(blobs, location="data").rename(blobs / "model.onnx")
    for prefix, name in enumerate(["data", "model.onnx"]):
        (snapshot / name).symlink_to(f"../../../blobs/{name}")
        if name in shared:
            (tmp_path / f"blobs/0{prefix}").mkdir(parents=True)
            (blobs / name).rename(tmp_path / f"blobs/0{prefix}/hash")
            (blobs / name).symlink_to(f"../../blobs/0{prefix}/hash")
    assert_same(turnout.InferenceSession(snapshot / "model.onnx").run(None, {})[0], -WEIGHTS)


@pytest.mark.parametrize("target", ["../private/key", "../hop"])
def test_a_linked_model_opens_no_other_folder(tmp_path, target):
    for name in ("private", "model"):
        (tmp_path / name).mkdir()
    (tmp_path / "private/key").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "hop").symlink_to("private/key")
    (tmp_path / "model/data").symlink_to(target)
    (tmp_path / "model/model.onnx").symlink_to(negating(tmp_path, location="data"))
    with pytest.raises(turnout.InvalidGraph, match="is a link to"):
        turnout.InferenceSession(tmp_path / "model/model.onnx")


@pytest.mark.parametrize(("link", "target", "location"), [("data", "../data", "data"), ("up", "..", "up/data")])
def test_a_link_that_leads_out_of_the_folder(tmp_path, link, target, location):
    """An archive can hold one."""
    (tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "da").mkdir()
    (tmp_path / "da" / link).symlink_to(target)
    with pytest.raises(turnout.InvalidGraph, match="is a link to"):
        turnout.InferenceSession(negating(tmp_path / "da", location=location))


def test_paths_with_spaces_and_other_letters(tmp_path, cli, monkeypatch):
    folder = tmp_path / "meine Modelle/größer 模型"
    folder.mkdir(parents=True)
    (folder / "poids é.data").write_bytes(WEIGHTS.tobytes())
    path = negating(folder, location="poids é.data").rename(folder / "модель 1.onnx")
    monkeypatch.chdir(folder)
    for source in (path, str(path), path.name):
        assert_same(turnout.InferenceSession(source, providers=[("cpu", {"isolate": 1})]).run(None, {})[0], -WEIGHTS)
    assert cli("run", path, "--output-dir", folder / "结果").returncode == 0
    assert_same(np.load(folder / "结果/y.npy"), -WEIGHTS)


@pytest.mark.parametrize("location", ["../data", "inner/../../data", "{folder}/data", ""])
def test_a_location_outside_the_folder(tmp_path, location):
    (tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "model/inner").mkdir(parents=True)
    with pytest.raises(turnout.InvalidGraph, match="inside the model's folder"):
        turnout.InferenceSession(negating(tmp_path / "model", location=location.format(folder=tmp_path)))


@pytest.mark.parametrize(
    ("entries", "error", "phrase"),
    [
        ({"location": "gone"}, turnout.NoSuchFile, "gone"),
        ({}, turnout.InvalidGraph, "no location"),
        ({"location": "data", "offset": 4}, turnout.InvalidProtobuf, "cut off"),
        ({"location": "data", "offset": 2**64 - 1}, turnout.InvalidProtobuf, "cut off"),
        ({"location": "data", "offset": -4}, turnout.InvalidGraph, "not a size"),
        ({"location": "data", "length": 4}, turnout.InvalidGraph, "8000 bytes, but 4"),
    ],
)
def test_faults(tmp_path, entries, error, phrase):
    (tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    with pytest.raises(error, match=phrase):
        turnout.InferenceSession(negating(tmp_path, **entries))


def test_bytes_cannot_have_external_data(tmp_path):
    with pytest.raises(turnout.InvalidArgument, match="by its path"):
        turnout.InferenceSession(negating(tmp_path, location="data").read_bytes())


def test_a_table_over_2_gb_that_lies_past_4_gb(tmp_path):
    """The file is sparse, so it takes next to no disk space."""
    rows, start = 2**21 + 1, 2**32 + 64
    row = np.arange(1024).astype(np.uint8)
    with (tmp_path / "data").open("wb") as data:
        data.seek(start + (rows - 1) * row.size)
        data.write(row.tobytes())
    table = external("table", [rows, row.size], np.uint8, location="data", offset=start, length=rows * row.size)
    lookup = model([node("Gather", "table ids", "y")], [value("ids", np.int64, [2])], ["y"])
    loaded = turnout.InferenceSession(write(tmp_path / "model.onnx", lookup, table))
    assert_same(loaded.run(None, {"ids": i64([0, rows - 1])})[0], np.stack([row * 0, row]))


def test_a_single_file_over_4_gb(tmp_path):
    """A sparse file, most of which is a field that no reader knows, ahead of the graph."""
    path = tmp_path / "model.onnx"
    with path.open("wb") as file:
        file.write(b"\x7a\x80\x80\x80\x80\x10")  # Field 15, of 2**32 bytes.
        file.seek(2**32, 1)
        file.write(model([node("Neg", "w", "y")], [], ["y"], {"w": WEIGHTS}).SerializeToString())
    assert_same(turnout.InferenceSession(path).run(None, {})[0], -WEIGHTS)
