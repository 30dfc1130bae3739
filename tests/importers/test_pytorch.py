import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

import hdlgen
from tests.importers.cases import assert_agrees, assert_matches

ROWS = np.random.default_rng(0).normal(size=(400, 4)).astype(np.float32)


def outputs(module, rows):
    with torch.no_grad():
        return module.eval()(torch.as_tensor(rows)).numpy().reshape(len(rows), -1)


def centred(module, last):
    """With running statistics, and a last layer shifted so that every class occurs."""
    seen = []
    module.train()(torch.as_tensor(ROWS) * 3 + 1)
    hook = last.register_forward_hook(lambda _, __, result: seen.append(result))
    outputs(module, ROWS)
    hook.remove()
    last.bias.data -= seen[0].mean(dim=0)
    return module


class Own(nn.Module):
    def __init__(self, middle=functional.relu):
        super().__init__()
        self.register_buffer("mean", torch.arange(4.0))
        self.first, self.norm, self.last = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 3)
        self.middle = middle

    def forward(self, x, debug=False):
        rows = x.size(0)
        x = self.middle(self.first(((x - self.mean) / 2).view(rows, -1)))
        x = functional.dropout(self.norm(x.reshape(rows, 4)), 0.5, self.training)
        return x if debug else functional.log_softmax(self.last(x), dim=1)


def test_a_users_own_module_in_training_mode():
    torch.manual_seed(0)
    module = Own()
    expected = outputs(centred(module, module.last), ROWS).argmax(axis=1)
    circuit = assert_matches(module.train(), ROWS, lambda _: expected, classes=[0, 1, 2])
    assert module.training and set(circuit.predict(ROWS)) == {0, 1, 2}


def test_a_forward_that_branches_and_loops_on_shapes():
    class Careful(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve, self.last = nn.Conv1d(1, 2, 2), nn.Linear(8, 3)

        def forward(self, x):
            if x.dim() == 2:
                x = x.unsqueeze(1)
            x, width = self.convolve(x).relu(), 1
            assert len(x.shape) == 3 and x.size(1) == self.convolve.weight.shape[0]
            for side in x.size()[1:]:
                width *= side
            peaks, _ = torch.max(x, dim=2)
            return self.last(torch.cat([x.view(len(x), int(width)), peaks], dim=1))

    torch.manual_seed(0)
    module = Careful()
    centred(module, module.last)
    assert_agrees(module, ROWS, lambda rows: outputs(module, rows).argmax(axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_random_networks(seed):
    torch.manual_seed(seed)
    rng, width, layers = np.random.default_rng(seed), 4, [nn.Flatten()]
    for _ in range(seed % 3):
        layers.append(nn.Linear(width, width := 3, bias=bool(rng.integers(2))))
        extras = [nn.ReLU(inplace=True), nn.BatchNorm1d(3, eps=0.1), nn.Dropout()]
        layers += [extras[at] for at in rng.permutation(3)]
    last = nn.Linear(width, [1, 1, 2, 3, 3][seed])
    ending = [nn.Sigmoid(), nn.Identity(), nn.Softmax(dim=1), nn.Identity(), nn.LogSoftmax(-1)]
    module = centred(nn.Sequential(*layers, last, ending[seed]), last)

    def predict(rows):
        scores = outputs(module, rows)
        return scores.argmax(axis=1) if seed > 1 else scores > (0.5, 0)[seed]

    assert len(np.unique(predict(ROWS))) > 1
    assert_matches(module, ROWS[:200], predict, unseen=ROWS[200:])


def test_a_lone_output_is_a_value_on_request_and_otherwise_warns(caplog):
    torch.manual_seed(0)
    module = nn.Linear(4, 1)
    assert_matches(module, ROWS, lambda rows: outputs(module, rows), task="regression")
    assert "logit" not in caplog.text
    hdlgen.convert(module, torch.as_tensor(ROWS))
    assert "read as a logit" in caplog.text


@pytest.mark.parametrize(
    ("middle", "named"),
    [
        (nn.LayerNorm(4), "LayerNorm"),
        (lambda x: x.cumsum(-1), "cumsum"),
        (lambda x: x - x.mean(0), "mean"),
        (lambda x: x.flip(0), "flip"),
        (nn.Softmax(dim=0), "over rows"),
        (nn.BatchNorm1d(4, track_running_stats=False), "track_running_stats=False"),
        (functional.dropout, "training=True"),
        (lambda x: x * x.flip(1), "mul"),
        (lambda x: x if x.sum() > 0 else -x, "can't trace"),
        (lambda x: x + x.max(dim=1, keepdim=True)[1], "add"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(middle, named):
    with pytest.raises(hdlgen.InputError, match=f"can't convert .*{named}.*distil"):
        hdlgen.convert(Own(middle), ROWS)


def test_rows_that_the_module_cannot_take():
    with pytest.raises(hdlgen.InputError, match=r"fails on these rows.*It was given 3"):
        hdlgen.convert(Own(), ROWS[:, :3])
    with pytest.raises(hdlgen.InputError, match="fill the missing cells of 'x0'"):
        hdlgen.convert(Own(), np.where(ROWS > 2, np.nan, ROWS))


@pytest.mark.parametrize("lazy", [nn.LazyLinear(2), nn.LazyBatchNorm1d(affine=False)])
def test_a_lazy_layer_that_never_ran_is_refused(lazy):
    with pytest.raises(hdlgen.InputError, match=r"not trained.*never initialised"):
        hdlgen.convert(nn.Sequential(nn.Linear(4, 3), lazy), ROWS)


def test_one_entry_of_a_softmax_is_a_probability():
    torch.manual_seed(0)
    module = Own()
    module.last = nn.Linear(4, 2)
    centred(module, module.last)

    class Second(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = module

        def forward(self, x):
            return self.inner(x)[:, 1].exp()

    assert_agrees(Second(), ROWS, lambda rows: outputs(module, rows).argmax(axis=1))


def test_a_pruned_module():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 2))
    prune.l1_unstructured(centred(module, module[2])[0], "weight", 0.5)
    assert_matches(module, ROWS, lambda rows: outputs(module, rows).argmax(axis=1))


def test_a_module_that_returns_its_class_is_not_taken_for_a_logit():
    class Decides(Own):
        def forward(self, x):
            return super().forward(x).argmax(dim=1)

    with pytest.raises(hdlgen.InputError, match="return its scores"):
        hdlgen.convert(Decides(), ROWS, max_gates=100)
