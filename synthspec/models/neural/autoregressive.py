"""The next-item model: from the items drawn so far and the row's size, predict the items still to come."""

import numpy as np
from torch import Tensor

from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.models.model import FitSettings
from synthspec.models.neural import AutoregressiveOptions, training
from synthspec.models.neural.trained import Autoregressive
from synthspec.models.neural.training import NEVER, Network, TensorRows, Weights, array, finish, minimise, perceptron
from synthspec.models.sampling import Strata


def fit(source: Transactions, options: AutoregressiveOptions, settings: FitSettings) -> Autoregressive:
    rng = np.random.default_rng(settings.seed)
    with training.encoded(source, options, settings.device) as encoding:
        learner = _NextItem(encoding, options, rng)
        # A row is as many predictions as it has items.
        curves = training.train("autoregressive", learner, source, source.lengths, options, rng)
        weights, vocabulary = learner.networks[0].averaged, encoding.vocabulary
        layers, by_step = training.export(weights, encoding), array(encoding.ramps @ weights["step"])
    return Autoregressive(vocabulary, layers, by_step, Strata.of(vocabulary.sizes(source)), curves)


class _NextItem:
    def __init__(self, encoding: TensorRows, options: AutoregressiveOptions, rng: np.random.Generator) -> None:
        vocabulary = encoding.vocabulary
        weights = perceptron(len(vocabulary), options.hidden, np.log(vocabulary.frequencies), encoding, rng, spread=0.1)
        weights["step"] = np.zeros_like(weights["size"])
        self.networks = [Network(weights, encoding, options.learning_rate, options.weight_decay)]
        self._encoding = encoding

    def step(self, rows: Itemsets, number: int, rate_factor: float, rng: np.random.Generator) -> float:
        return minimise(self._loss(self.networks[0].weights, rows, rng), self.networks, rate_factor)

    def validate(self, rows: Itemsets, rng: np.random.Generator) -> float:
        return self._loss(self.networks[0].averaged, rows, rng).item()

    def _loss(self, weights: Weights, rows: Itemsets, rng: np.random.Generator) -> Tensor:
        """Shuffle each row and cut it at random; every item after the cut is an equally right next item."""
        encoding, vocabulary, row_of = self._encoding, self._encoding.vocabulary, rows.row_index
        tokens = vocabulary.token_of[rows.items[np.argsort(row_of + rng.random(len(row_of)))]]
        steps = rng.integers(rows.lengths)
        given = np.arange(len(tokens)) < (rows.starts[:-1] + steps)[row_of]
        units = encoding.embed(tokens[given], steps, weights["entry"]) + encoding.counts(steps) @ weights["step"]
        logits = finish(weights, units, encoding.counts(vocabulary.sizes(rows)))
        used = given & (vocabulary.capacity[tokens] == 1)
        logits = logits + encoding.dense(row_of[used], tokens[used], NEVER, len(rows))
        shares = (1 / (rows.lengths - steps))[row_of]
        targets = encoding.dense(row_of[~given], tokens[~given], shares[~given], len(rows))
        return encoding.log_shares(logits).flatten().dot(targets.flatten()) / -len(rows)
