"""The next-item model: from the items drawn so far and the row's size, predict the items still to come."""

import numpy as np
from torch import Tensor

from synthspec.backends.neural.network import (
    NEVER,
    Adam,
    Encoding,
    Network,
    Weights,
    array,
    export,
    finish,
    minimise,
    perceptron,
)
from synthspec.backends.neural.training import encoded, train
from synthspec.backends.sampling.networks import Autoregressive
from synthspec.backends.sampling.rows import Strata
from synthspec.spec.learned import AutoregressiveOptions
from synthspec.spec.schema import Spec
from synthspec.transactions import Itemsets, Transactions


def fit(source: Transactions, spec: Spec) -> Autoregressive:
    options, rng = spec.autoregressive, np.random.default_rng(spec.seed)
    with encoded(source, options, spec.device) as encoding:
        learner = _NextItem(encoding, options, rng)
        # A row is as many predictions as it has items.
        curves = train("autoregressive", learner, source, source.lengths, options, rng)
        weights, vocabulary = learner.networks[0].averaged(), encoding.vocabulary
        layers, by_step = export(weights, encoding), array(encoding.ramps @ weights["step"])
    return Autoregressive(vocabulary, layers, by_step, Strata.of(vocabulary.sizes(source)), curves)


class _NextItem:
    def __init__(self, encoding: Encoding, options: AutoregressiveOptions, rng: np.random.Generator) -> None:
        vocabulary = encoding.vocabulary
        weights = perceptron(len(vocabulary), options.hidden, np.log(vocabulary.frequencies), encoding, rng, spread=0.1)
        weights["step"] = np.zeros_like(weights["size"])
        self.networks = [Network(weights, encoding, Adam(options.learning_rate, options.weight_decay))]
        self._encoding = encoding

    def step(self, rows: Itemsets, number: int, pace: float, rng: np.random.Generator) -> float:
        return minimise(self._loss(self.networks[0].weights(), rows, rng), self.networks, pace)

    def validate(self, rows: Itemsets, rng: np.random.Generator) -> float:
        return self._loss(self.networks[0].averaged(), rows, rng).item()

    def _loss(self, weights: Weights, rows: Itemsets, rng: np.random.Generator) -> Tensor:
        """Shuffle each row and cut it at random; every item after the cut is an equally right next item."""
        encoding, vocabulary, owners = self._encoding, self._encoding.vocabulary, rows.owners
        tokens = vocabulary.token_of[rows.items[np.argsort(owners + rng.random(len(owners)))]]
        steps = rng.integers(rows.lengths)
        given = np.arange(len(tokens)) < (rows.starts[:-1] + steps)[owners]
        units = encoding.embed(tokens[given], steps, weights["entry"]) + encoding.counts(steps) @ weights["step"]
        logits = finish(weights, units, encoding.counts(vocabulary.sizes(rows)))
        used = given & (vocabulary.capacity[tokens] == 1)
        logits = logits + encoding.dense(owners[used], tokens[used], NEVER, len(rows))
        targets = encoding.dense(
            owners[~given], tokens[~given], (1 / (rows.lengths - steps))[owners[~given]], len(rows)
        )
        return encoding.log_shares(logits).flatten().dot(targets.flatten()) / -len(rows)
