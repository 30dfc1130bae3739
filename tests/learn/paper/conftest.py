import pytest
from sklearn.datasets import load_wine

from hdlgen.circuit import ClassOutput
from hdlgen.data.dataset import Dataset
from hdlgen.learn.paper.settings import ArithmeticSettings
from hdlgen.learn.paper.training import train_network


@pytest.fixture(scope="package")
def wine():
    features, targets = load_wine(return_X_y=True, as_frame=True)
    return Dataset(features, targets.to_numpy(), ClassOutput(classes=(0, 1, 2)))


@pytest.fixture(scope="package")
def network(wine):
    return train_network(wine, ArithmeticSettings(hidden=(4, 3), epochs=40), seed=0)
