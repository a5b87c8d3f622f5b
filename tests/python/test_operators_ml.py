"""ai.onnx.ml: what scikit-learn's converter writes, and the corners that it does not."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, impute, linear_model, naive_bayes, neighbors, preprocessing, svm, tree

import placement_models
import turnout
from node_models import f32, i64, model, run_peer, session
from peer_nodes import assert_close, check_against_peer, one_node

ML = "ai.onnx.ml"
X, SPECIES = datasets.load_iris(return_X_y=True)
X = X.astype(np.float32)
TARGETS = {"three": SPECIES, "two": np.where(SPECIES == 1, "yes", "no"), "real": X[:, 0] * X[:, 1]}
FEW = {"n_estimators": 11, "random_state": 0}
CLASSIFIERS = [
    tree.DecisionTreeClassifier(max_depth=3, random_state=0),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.GradientBoostingClassifier(**FEW),
    linear_model.LogisticRegression(max_iter=500),
    svm.LinearSVC(),
    svm.SVC(),
    svm.SVC(kernel="poly", coef0=1, degree=2, gamma=0.05),
    naive_bayes.GaussianNB(),
]
OTHERS = [
    ensemble.ExtraTreesRegressor(**FEW),
    ensemble.GradientBoostingRegressor(**FEW),
    linear_model.Ridge(),
    neighbors.KNeighborsRegressor(weights="distance"),
    svm.SVR(kernel="sigmoid", gamma=0.01),
    svm.OneClassSVM(),
    preprocessing.StandardScaler(),
    preprocessing.Binarizer(threshold=3),
    impute.SimpleImputer(missing_values=3.0),
    *(preprocessing.Normalizer(norm=norm) for norm in ("l1", "l2", "max")),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "target"),
    [*((each, target) for each in CLASSIFIERS for target in ("two", "three")), *((each, "real") for each in OTHERS)],
    ids=str,
)
def test_an_estimator_gives_onnxruntimes_result(estimator, target):
    source = to_onnx(estimator.fit(X[::2], TARGETS[target][::2]), X[:1])
    feeds = {"X": X + np.random.default_rng(0).normal(0, 0.1, X.shape).astype(np.float32) * (X > 3)}
    for providers in (["cpu"], [("cpu", {"isolate": True})]):
        ours = placement_models.session(source.SerializeToString(), providers)
        assert_close(ours.run(None, feeds), run_peer(source, feeds), 1e-4)


def stumps(mode, **more):
    """Nine trees, so that a group of them is not full."""
    count = 9
    trees = np.repeat(range(count), 3).tolist()
    return {
        "nodes_treeids": trees,
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_modes": [mode, "LEAF", "LEAF"] * count,
        "nodes_featureids": [1, 0, 0] * count,
        "nodes_values": [float(tree - 4) for tree in trees],
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "nodes_missing_value_tracks_true": [tree % 2 for tree in trees],
        "target_treeids": np.repeat(range(count), 2).tolist(),
        "target_nodeids": [1, 2] * count,
        "target_ids": [0, 1] * count,
        "target_weights": np.linspace(0.01, 0.09, 2 * count).tolist(),
        "n_targets": 2,
    } | more


EDGES = f32([[0, value] for value in (-np.inf, -4, -1e-45, 0, 1e-45, 2, 2.5, np.inf, np.nan)])
WORDS = np.array([["b", "z"], ["a", ""]], object)
PAIRWISE = {
    "classlabels_ints": [4, 5, 6],
    "vectors_per_class": [1, 2, 1],
    "support_vectors": X[::40].ravel().tolist(),
    "coefficients": [1.0, -0.5, -0.4, -0.9, 0.3, 0.7, 0.2, -1.0],
    "rho": [0.1, -0.2, 0.05],
    "kernel_type": "RBF",
    "kernel_params": [0.3, 0.0, 3.0],
}
LINEAR = {"coefficients": [0.01, 0.02, 0.0, 0.03, *[0.0] * 4, 0.05, 0.0, 0.01, 0.0], "intercepts": [0.1, 0.0, 0.2]}


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


@pytest.mark.parametrize(
    ("op_type", "inputs", "settings"),
    [
        *(
            case("TreeEnsembleRegressor", EDGES.astype(dtype), **stumps(f"BRANCH_{mode}"))
            for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
            for dtype in (np.float32, np.float64)
        ),
        *(
            # Where no leaf votes for a target, onnxruntime drops its base value. These rows have votes for both.
            case(
                "TreeEnsembleRegressor",
                EDGES[1:7],
                **stumps("BRANCH_LT", aggregate_function=how, base_values=[1.0, 2.0]),
            )
            for how in ("AVERAGE", "MIN", "MAX")
        ),
        *(
            case("TreeEnsembleRegressor", EDGES[2:7], **stumps("BRANCH_LT", post_transform=how))
            for how in ("SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
        ),
        *(
            case(
                "LinearClassifier", X[:9], **LINEAR, classlabels_strings=["a", "b", "c"], post_transform=how, outputs=2
            )
            for how in ("NONE", "SOFTMAX_ZERO", "LOGISTIC")
        ),
        case(
            "LinearRegressor", X[:9], coefficients=LINEAR["coefficients"][:4], intercepts=[0.1], post_transform="PROBIT"
        ),
        case("SVMClassifier", X[::9], **PAIRWISE, outputs=2),
        case("SVMClassifier", X[::9], **PAIRWISE, prob_a=[-2.0, -3.0, -1.0], prob_b=[0.1, 0.0, -0.2], outputs=2),
        case("CategoryMapper", WORDS, cats_strings=["a", "b"], cats_int64s=[7, 8], default_int64=3, default_string="?"),
        case(
            "CategoryMapper",
            i64([8, 0]),
            cats_strings=["a", "b"],
            cats_int64s=[7, 8],
            default_int64=3,
            default_string="?",
        ),
        case("LabelEncoder", WORDS, classes_strings=["a", "b"]),
        case("LabelEncoder", EDGES, keys_floats=[np.nan, 2.5], values_strings=["none", "some"], version=4),
        case("OneHotEncoder", WORDS, cats_strings=["a", "b", "c"]),
        case("OneHotEncoder", f32([2, 9]), cats_int64s=[1, 2]),
        case("Imputer", EDGES, imputed_value_floats=[5.0, 6.0], replaced_value_float=np.nan),
        case("Imputer", i64([[1, 2]]), imputed_value_int64s=[5], replaced_value_int64=2),
        case("Normalizer", f32([[0, 0], [-1, 3]]), norm="L1"),
        case("FeatureVectorizer", X[:2], X[2:4], inputdimensions=[3, 6]),
        case("ArrayFeatureExtractor", X[0], i64([3, 0])),
    ],
)
def test_a_node_gives_onnxruntimes_result(op_type, inputs, settings):
    check_against_peer(ML, op_type, inputs, **settings)


def test_an_imputer_does_not_widen_its_input():
    source, _ = one_node(ML, "Imputer", [X[:, :1]], imputed_value_floats=[5.0, 6.0])
    with pytest.raises(turnout.InvalidGraph, match="2 values to impute"):
        session(source)


def taking_a_map(op_type, keys, **attributes):
    kind = helper.make_map_type_proto(keys, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    opsets = [helper.make_opsetid(ML, 1), helper.make_opsetid("", 21)]
    node = helper.make_node(op_type, ["x"], ["y"], domain=ML, **attributes)
    return session(model([node], [helper.make_value_info("x", kind)], ["y"], opset_imports=opsets))


def test_maps_as_inputs():
    vectorizer = taking_a_map("DictVectorizer", TensorProto.STRING, string_vocabulary=["a", "b", "c"])
    assert vectorizer.get_inputs()[0].type == "map(string,tensor(float))"
    assert vectorizer.run(None, {"x": {"c": 2.5, "z": 1, "a": -1}})[0].tolist() == [[-1, 0, 2.5]]
    assert vectorizer.run(None, {"x": [{}]})[0].tolist() == [[0, 0, 0]]
    for wrong in (f32([1]), {"a": "text"}, "a"):
        with pytest.raises(turnout.InvalidArgument, match="'x'"):
            vectorizer.run(None, {"x": wrong})
    feeds = {"x": {3: 2.5, 0: 1, 9: 4}}
    assert taking_a_map("CastMap", TensorProto.INT64).run(None, feeds)[0].tolist() == [[1, 2.5, 4]]
    sparse = taking_a_map("CastMap", TensorProto.INT64, map_form="SPARSE", max_map=4, cast_to="TO_INT64")
    assert sparse.run(None, feeds)[0].tolist() == [[1, 0, 0, 2]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"nodes_truenodeids": [0] * 27}, "cycle"),
        ({"nodes_truenodeids": [7] * 27}, "has no node 7"),
        ({"nodes_featureids": [2] * 27}, "rows of 3 features"),
        ({"nodes_featureids": [-1] * 27}, "feature -1 is out of range"),
        ({"nodes_values": [0.0]}, "differ in length"),
        ({"n_targets": 1}, "target 1 is out of range"),
    ],
)
def test_a_broken_forest_is_refused(change, words):
    source, _ = one_node(ML, "TreeEnsembleRegressor", [EDGES], **stumps("BRANCH_LEQ", **change))
    with pytest.raises(turnout.InvalidGraph, match=words):
        session(source)
