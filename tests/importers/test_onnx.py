from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import hdlgen
from hdlgen.importers.libraries import open_model
from tests.importers.cases import assert_agrees, assert_matches, mixed, numbers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)


def graph_model(nodes, constants, batch=None, output=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 3])],
        [helper.make_tensor_value_info("y", output, None)],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=versions, ir_version=9)


def run(model, rows):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: row[None]})[0] for row in rows])


@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm_with_a_square_asymmetric_matrix(transposed):
    gemm = helper.make_node("Gemm", ["x", "w", "b"], ["y"], transB=transposed, alpha=-2.0, beta=0.5)
    model = graph_model([gemm], {"w": [[1, 4, 0], [0, 1, -3], [2, 0, 1]], "b": [3, 0, -2]})
    assert_matches(model, ROWS, lambda rows: run(model, rows).argmax(axis=1))


def test_a_network_exported_for_one_row_at_a_time():
    rng = np.random.default_rng(1)
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"]),
        helper.make_node("MatMul", ["flat", "w"], ["product"]),
        helper.make_node("Add", ["b", "product"], ["sum"]),
        helper.make_node("Relu", ["sum"], ["relu"]),
        helper.make_node("BatchNormalization", ["relu", *"smbv"], ["normal"], epsilon=0.3),
        helper.make_node("Gemm", ["normal", "w"], ["logits"], transB=1),
        helper.make_node("Softmax", ["logits"], ["y"]),
    ]
    constants = {name: rng.normal(0, 0.5, 3) for name in "bsm"}
    model = graph_model(nodes, constants | {"w": rng.normal(size=(3, 3)), "v": [1, 2, 3]}, batch=1)
    assert len(set(run(model, ROWS).argmax(axis=1))) > 1
    assert_matches(model, ROWS, lambda rows: run(model, rows).argmax(axis=1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_module_for_images_and_its_export(tmp_path):
    torch.manual_seed(0)
    hidden = nn.Flatten(), nn.Linear(4, 3), nn.ReLU()
    module = nn.Sequential(*hidden, nn.BatchNorm1d(3), nn.Linear(3, 3, bias=False))
    images = torch.randint(0, 16, (200, 1, 2, 2)).float()
    for _ in range(30):
        module(images)
    expected = module.eval()(images).argmax(dim=1).numpy()
    torch.onnx.export(module, images[:1], tmp_path / "model.onnx", dynamo=False)
    assert len(set(expected)) > 1
    for form in module, tmp_path / "model.onnx":
        assert_matches(form, images.numpy(), lambda _: expected)


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("missing_is_true", [0, 1])
def test_every_kind_of_branch(mode, missing_is_true):
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[1, 0, 0],
        nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"],
        nodes_values=[2.0, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        nodes_missing_value_tracks_true=[missing_is_true, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[1, 2],
        target_ids=[0, 0],
        target_weights=[5.0, -1.0],
    )
    model, rows = graph_model([node], {}), np.float32([[0, x, 0] for x in (1, 2, 3, np.nan)])
    assert_matches(model, rows, lambda rows: run(model, rows))


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(3, 7), ("a", "b", "c")])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(6, max_leaf_nodes=8, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=2, learning_rate=1, max_depth=2),
        linear_model.LogisticRegression(),
        MLPClassifier((2,), solver="lbfgs", max_iter=30, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_classifiers_from_skl2onnx(model, labels):
    table, targets = numbers(0, rows=200, classes=len(labels))
    rows = table.to_numpy(np.float32)
    model = make_pipeline(preprocessing.StandardScaler(), model).fit(
        rows, np.array(labels)[targets]
    )
    saved = to_onnx(model, rows[:1], options={"zipmap": len(labels) == 2})
    assert_matches(saved, rows, lambda rows: run(saved, rows))


@pytest.mark.parametrize("trees", [10, 30])
def test_tied_votes_fall_as_float32_has_them(trees):
    table, labels = numbers(2, rows=600)
    rows = table.to_numpy(np.float32)
    model = ensemble.RandomForestClassifier(trees, random_state=0).fit(rows[:15], labels[:15])
    assert (model.predict_proba(rows)[:, 0] == 0.5).sum() > 5
    saved = to_onnx(model, rows[:1])
    assert_matches(saved, rows, lambda rows: run(saved, rows))


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingRegressor(n_estimators=2, max_depth=2),
        linear_model.Ridge(),
        MLPRegressor(hidden_layer_sizes=(2,), solver="lbfgs", max_iter=30, random_state=0),
    ],
)
def test_regressors_from_skl2onnx(model):
    assert_matches(to_onnx(model.fit(ROWS, ROWS.sum(axis=1)), ROWS[:1]), ROWS, model.predict)


def test_a_pipeline_with_an_input_for_each_column():
    table, labels = mixed(0, rows=300)
    table = table.astype(dict.fromkeys(table.columns[:5], np.float32) | {"ward": object})
    text = make_pipeline(
        SimpleImputer(missing_values="", strategy="most_frequent"),
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), preprocessing.MinMaxScaler()), list(table.columns[:5])),
        (text, ["ward"]),
        (preprocessing.OneHotEncoder(drop="first"), ["post code"]),
    )
    blank = table.fillna({"ward": ""})
    model = make_pipeline(columns, DecisionTreeClassifier(max_depth=5)).fit(blank, labels)
    saved = to_onnx(model, blank[:1])
    assert_matches(saved, table[table.columns[::-1]], lambda _: model.predict(blank))


@pytest.mark.parametrize(
    ("kind", "inputs", "settings"),
    [("Hardmax", "x", {}), ("Transpose", "x", {}), ("Softmax", "x", {"axis": 0})],
)
def test_what_is_not_implemented_is_refused_by_name(kind, inputs, settings):
    model = graph_model([helper.make_node(kind, list(inputs), ["y"], **settings)], {"c": 1})
    with pytest.raises(hdlgen.InputError, match=f"can't convert the ONNX operator {kind}.*distil"):
        hdlgen.convert(model, ROWS)


def test_a_tensor_that_is_no_flat_row():
    shape = numpy_helper.from_array(np.array([-1, 3, 1]))
    nodes = [
        helper.make_node("Constant", [], ["shape"], value=shape),
        helper.make_node("Reshape", ["x", "shape"], ["tall"]),
        helper.make_node("MatMul", ["tall", "w"], ["y"]),
    ]
    model = graph_model(nodes, {"w": [[1, -2]]})
    assert_matches(model, ROWS, lambda rows: run(model, rows).reshape(-1, 6).argmax(axis=1))


def test_an_input_with_no_axis_for_rows_is_refused():
    model = graph_model([helper.make_node("Relu", ["x"], ["y"])], {})
    del model.graph.input[0].type.tensor_type.shape.dim[0]
    with pytest.raises(hdlgen.InputError, match=r"example of the shape \(1, 3\)"):
        hdlgen.convert(model, ROWS)


def test_a_boolean_output_gives_both_classes():
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["score"]),
        helper.make_node("Greater", ["score", "cut"], ["y"]),
    ]
    model = graph_model(nodes, {"w": [[1], [0], [0]], "cut": 0}, output=TensorProto.BOOL)
    source = open_model(model, pd.DataFrame(ROWS))
    assert (source.predict(source.table) == (ROWS[:, 0] > 0)).all()


@pytest.mark.usefixtures("one_precision")
@pytest.mark.parametrize(
    ("name", "shape"), [("table", (4,)), ("images", (6, 6, 2)), ("signals", (10, 2))]
)
def test_files_from_keras(name, shape):
    """Untrained models, which `model.export` wrote in Keras 3.16 with its torch back end."""
    model = onnx.load(Path(__file__).parent / f"keras/{name}.onnx")
    rows = np.random.default_rng(0).integers(0, 16, (100, *shape)).astype(np.float32)
    outputs = run(model, rows)
    assert_agrees(model, rows, lambda _: outputs > 0.5 if name == "table" else outputs.argmax(1))
