"""Default exports of scikit-learn, XGBoost and LightGBM, against those libraries' own predictions."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import restride as ours
from engines import OPENVINO_EXACT, import_openvino
from trees import export

pytestmark = pytest.mark.filterwarnings("ignore")

X, CLASSES = make_classification(401, 8, n_informative=5, n_classes=3, random_state=0)
X = X.astype(np.float32)
TRAINING, HELD_OUT = slice(300), slice(300, None)
HOLES = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
TWO, NAMES, AMOUNTS = CLASSES % 2, np.array(["cat", "dog", "émeu"])[CLASSES], X[:, 0] * X[:, 1] + X[:, 2]

NUMERIC = {
    "logistic regression": (linear_model.LogisticRegression(), X, CLASSES * 10 - 5),
    "binary logistic regression": (linear_model.LogisticRegression(), X, TWO),
    "linear regression": (linear_model.LinearRegression(), X, AMOUNTS),
    "ridge with two targets": (linear_model.Ridge(), X, X[:, :2] ** 2),
    "ridge classifier": (linear_model.RidgeClassifier(), X, TWO),
    "linear SVC": (svm.LinearSVC(), X, CLASSES),
    "SVC": (svm.SVC(), X, CLASSES),
    "SVC far from the origin": (svm.SVC(), X + 500, TWO),
    "polynomial SVR": (svm.SVR(kernel="poly"), X, AMOUNTS),
    "SVR": (svm.NuSVR(), X, AMOUNTS),
    "decision tree": (tree.DecisionTreeClassifier(), X, CLASSES),
    "random forest": (ensemble.RandomForestClassifier(), X, CLASSES),
    "binary random forest": (ensemble.RandomForestClassifier(), X, TWO),
    "random forest regressor": (ensemble.RandomForestRegressor(20), X, AMOUNTS),
    "extra trees": (ensemble.ExtraTreesClassifier(20), X, CLASSES),
    "gradient boosting": (ensemble.GradientBoostingClassifier(n_estimators=20), X, CLASSES),
    "binary gradient boosting": (ensemble.GradientBoostingClassifier(), X, TWO),
    "histogram boosting with holes": (ensemble.HistGradientBoostingRegressor(), HOLES, AMOUNTS),
    "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=10), X, CLASSES),
    "bagging": (ensemble.BaggingRegressor(), X, AMOUNTS),
    "naive Bayes": (naive_bayes.GaussianNB(), X, CLASSES),
    "nearest neighbours": (neighbors.KNeighborsClassifier(), X, CLASSES),
    "perceptron layers": (neural_network.MLPClassifier(max_iter=30), X, CLASSES),
    "discriminant analysis": (discriminant_analysis.LinearDiscriminantAnalysis(), X, CLASSES),
    "calibrated": (calibration.CalibratedClassifierCV(svm.LinearSVC()), X, CLASSES),
    "one against the rest": (multiclass.OneVsRestClassifier(linear_model.LogisticRegression()), X, CLASSES),
    "k-means": (cluster.KMeans(4), X, None),
    "standard scaler": (preprocessing.StandardScaler(), X, None),
    "robust scaler": (preprocessing.RobustScaler(), X, None),
    "normaliser": (preprocessing.Normalizer(), X, None),
    "normaliser by the maximum": (preprocessing.Normalizer("max"), X, None),
    "polynomial features": (preprocessing.PolynomialFeatures(), X, None),
    "ordinal encoder": (preprocessing.OrdinalEncoder(), np.sign(X), None),
    "imputer": (impute.SimpleImputer(), HOLES, None),
    "PCA": (decomposition.PCA(3), X, None),
    "selection": (feature_selection.SelectKBest(k=3), X, CLASSES),
    "XGBoost": (XGBClassifier(n_estimators=20), X, CLASSES),
    "binary XGBoost with holes": (XGBClassifier(), HOLES, TWO),
    "XGBoost regressor on whole numbers": (XGBRegressor(), X.round(), AMOUNTS),
    "LightGBM": (LGBMClassifier(verbose=-1, n_estimators=20), X, CLASSES),
    "binary LightGBM with holes": (LGBMClassifier(verbose=-1), HOLES, TWO),
    "LightGBM regressor": (LGBMRegressor(verbose=-1), X, AMOUNTS),
}
NOT_FOR_IR = {
    "labels that are strings": (linear_model.LogisticRegression(), X, NAMES),
    "forest with strings": (ensemble.RandomForestClassifier(10), X, NAMES),
    "forest in float64": (ensemble.RandomForestRegressor(10), X.astype(np.float64), AMOUNTS),
    "SVC with a narrow kernel": (svm.SVC(gamma=30), X, CLASSES),
    "SVC with probabilities": (svm.SVC(probability=True), X, CLASSES),
    "binary SVC with probabilities": (svm.SVC(probability=True), X, TWO),
}


def predictions(estimator, x):
    """In the order of the export's outputs. Those that the library has no method for are left out."""
    if is_classifier(estimator):
        return [estimator.predict(x), *([estimator.predict_proba(x)] if hasattr(estimator, "predict_proba") else [])]
    if is_regressor(estimator):
        return [estimator.predict(x)]
    features = estimator.transform(x)
    features = features.toarray() if hasattr(features, "toarray") else features
    return [estimator.predict(x), features] if hasattr(estimator, "predict") else [features]


def assert_predicts(outputs, expected):
    for output, wanted in zip(outputs, expected, strict=False):
        found = np.array([list(row.values()) for row in output] if isinstance(output, list) else output)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found.reshape(wanted.shape), wanted, rtol=1e-4, atol=1e-4)
        else:
            assert found.reshape(wanted.shape).tolist() == wanted.tolist()


def fitted(estimator, x, y):
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    return estimator.fit(x[TRAINING], None if y is None else y[TRAINING])


@pytest.mark.parametrize("name", [*NUMERIC, *NOT_FOR_IR])
def test_an_export_predicts_as_its_library_does(name, tmp_path):
    estimator, x, y = (NUMERIC | NOT_FOR_IR)[name]
    expected, feed = predictions(fitted(estimator, x, y), x[HELD_OUT]), {"X": x[HELD_OUT]}
    path = tmp_path / "model.onnx"
    path.write_bytes(export(estimator, x[:1]).SerializeToString())
    session = ours.InferenceSession(path)
    outputs = session.run(None, feed)
    assert_predicts(outputs, expected)
    assert_predicts(session.run(None, {"X": x[-1:]}), [each[-1:] for each in expected])
    if is_classifier(estimator) and isinstance(outputs[1], list):
        assert list(outputs[1][0]) == estimator.classes_.tolist()
    if "probabilities" not in name:
        ours.convert(path, tmp_path / "again.onnx")
        assert_predicts(onnxruntime.InferenceSession(tmp_path / "again.onnx").run(None, feed), expected)
    if name in NUMERIC:
        ours.convert(path, tmp_path / "model.xml")
        compiled = import_openvino().Core().compile_model(tmp_path / "model.xml", "CPU", OPENVINO_EXACT)
        # OpenVINO 2026.5 gets any ReduceSum of rank 3 wrong that it fuses with an Add by channel.
        if name != "naive Bayes":
            assert_predicts(compiled(feed).to_tuple(), expected)
        assert_predicts(ours.InferenceSession(tmp_path / "model.xml").run(None, feed), expected)


SENTENCE = "the quick brown Fox jumps over lazy dog and runs far away from home at night"
WORDS = np.array(SENTENCE.split())
TEXTS = np.array(
    [
        ", ".join(np.random.default_rng(row).choice(WORDS[kind * 4 :][:9], 1 + row % 7)) + "!"
        for row, kind in enumerate(CLASSES)
    ]
)
COLOURS = np.array(["red", "grün", "青", ""])[(CLASSES + (X[:, 0] > 0)) % 4]
TABLE = pd.DataFrame(
    {"size": HOLES[:, 0], "weight": X[:, 1], "colour": COLOURS.astype(object), "floor": CLASSES + (X[:, 2] > 0)}
)
PREPARATION = compose.make_column_transformer(
    (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), ["size", "weight"]),
    (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["colour", "floor"]),
)
text = feature_extraction.text
ON_STRINGS = {
    "one-hot encoder": (preprocessing.OneHotEncoder(), COLOURS[:, None], None),
    "ordinal encoder": (preprocessing.OrdinalEncoder(), COLOURS[:, None], None),
    "counts": (text.CountVectorizer(), TEXTS, None),
    "tf-idf of pairs": (
        make_pipeline(text.TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression()),
        TEXTS,
        NAMES,
    ),
    "tf-idf and Bayes": (make_pipeline(text.TfidfVectorizer(), naive_bayes.MultinomialNB()), TEXTS, CLASSES),
    "hashed": (feature_extraction.FeatureHasher(16, input_type="string"), COLOURS[:, None], None),
    "table": (make_pipeline(PREPARATION, ensemble.RandomForestClassifier(10, random_state=0)), TABLE, NAMES),
}


@pytest.mark.parametrize("name", ON_STRINGS)
def test_a_pipeline_on_strings_predicts_as_scikit_learn_does(name, tmp_path):
    estimator, x, y = ON_STRINGS[name]
    expected = predictions(fitted(estimator, x, y), x[HELD_OUT])
    if isinstance(x, pd.DataFrame):
        model = skl2onnx.to_onnx(estimator, x[:1].astype({"colour": object}))
        feed = {column: x[HELD_OUT][[column]].to_numpy() for column in x}
    else:
        model = skl2onnx.to_onnx(estimator, initial_types=[("X", StringTensorType([None, 1]))])
        feed = {"X": x[HELD_OUT].reshape(-1, 1)}
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    assert_predicts(ours.InferenceSession(path).run(None, feed), expected)
    ours.convert(path, tmp_path / "again.onnx")
    assert_predicts(ours.InferenceSession(tmp_path / "again.onnx").run(None, feed), expected)
    with pytest.raises(ours.Unsupported, match="no element type string"):
        ours.convert(path, tmp_path / "model.xml")


def test_a_pipeline_on_dicts_predicts_as_scikit_learn_does():
    rows = [{f"f{k}": float(value) for k, value in enumerate(row) if value > 0} for row in X]
    pipeline = fitted(
        make_pipeline(feature_extraction.DictVectorizer(), ensemble.GradientBoostingRegressor()), rows, AMOUNTS
    )
    declared = DictionaryType(StringTensorType([1]), FloatTensorType([]))
    session = ours.InferenceSession(skl2onnx.to_onnx(pipeline, initial_types=[("X", declared)]))
    assert session.get_inputs() == [ours.NodeArg("X", "map(string,tensor(float))", [])]
    for row in [*rows[-5:], {}, {"unknown": 1.0}]:
        assert_predicts(session.run(None, {"X": row}), [pipeline.predict([row])])
