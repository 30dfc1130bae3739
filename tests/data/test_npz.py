import numpy as np
import pytest

from hdlgen.data.options import TableOptions
from hdlgen.data.reading import read_dataset, read_features, read_rows
from hdlgen.errors import InputError
from tests.data.tables import age_circuit

X = np.random.default_rng(0).integers(0, 256, (12, 4, 5, 3), np.uint8)
Y = np.arange(12) % 2


def archive(folder, **arrays):
    np.savez(folder / "images.npz", **arrays)
    return folder / "images.npz"


def test_training_and_test_images(tmp_path):
    path = archive(tmp_path, x_train=X[:8], y_train=Y[:8], x_test=X[8:], y_test=Y[8:, None])
    data, test = read_dataset(path, TableOptions())
    assert data.image == test.image == (4, 5, 3)
    assert (data.features.to_numpy() == X[:8].reshape(8, -1)).all()
    assert test.targets.tolist() == Y[8:].tolist()
    rows = read_rows(path, age_circuit(data), TableOptions())
    assert rows.features.equals(test.features) and rows.targets.tolist() == Y[8:].tolist()


def test_class_names(tmp_path):
    data, test = read_dataset(archive(tmp_path, X=X, y=Y, classes=["dog", "cat"]), TableOptions())
    assert (data.output.classes, data.targets.tolist(), test) == (("dog", "cat"), Y.tolist(), None)


def test_labels_are_optional_for_features(tmp_path):
    features = read_features(archive(tmp_path, x=X[..., 0] > 99), TableOptions())
    assert features.attrs["image"] == (4, 5, 1) and features.shape == (12, 20)


def test_images_of_another_shape_are_refused(tmp_path):
    data, _ = read_dataset(archive(tmp_path, x=X, y=Y), TableOptions())
    with pytest.raises(InputError, match=r"\(5, 4, 3\), not \(4, 5, 3\)"):
        read_rows(archive(tmp_path, x=X.swapaxes(1, 2)), age_circuit(data), TableOptions())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": X}, "holds 'images'"),
        ({"x": X}, "no labels"),
        ({"x": X, "y": Y[1:]}, "needs that many labels"),
        ({"x": X, "y": np.eye(2)[Y]}, "needs that many labels"),
        ({"x": X.transpose(0, 3, 1, 2), "y": Y}, "which come last"),
        ({"x": Y, "y": Y}, "has the shape"),
        ({"x": X.astype(str), "y": Y}, "must hold numbers"),
        ({"x": X + np.inf, "y": Y}, "'inf'"),
        ({"x": X, "y": Y.astype(object)}, "never unpickles"),
    ],
)
def test_a_bad_archive(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        read_dataset(archive(tmp_path, **arrays), TableOptions())


def test_a_damaged_archive_never_crashes(tmp_path):
    path = archive(tmp_path, x=X[:, 0, 0], y=Y)
    whole, rng, refused = np.fromfile(path, np.uint8), np.random.default_rng(0), 0
    for _ in range(150):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert read_dataset(path, TableOptions())[0].targets.tolist() == Y.tolist()
        except InputError:
            refused += 1
    assert refused > 50
