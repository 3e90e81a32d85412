"""The multinomial variational autoencoder of Manco et al., section 4.1."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from synthspec.backends.neural.gaussians import FITTED_CODES, fit_gaussians
from synthspec.backends.neural.network import (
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
from synthspec.backends.sampling.clusters import describe
from synthspec.backends.sampling.kernels import Singles
from synthspec.backends.sampling.networks import Vae, size_bands
from synthspec.backends.sampling.rows import Strata
from synthspec.spec.learned import VaeOptions
from synthspec.spec.schema import Spec
from synthspec.transactions import Floats, Itemsets, Transactions

WARM_UP_STEPS = 100
"""The KL term is brought in gradually; at full weight from the start it would silence the encoder."""
ENCODED_ROWS = 8192
CALIBRATION_ROWS = 20_000
CALIBRATION_ROUNDS = 4
CAUTION = 4.0
"""A ridge penalty on the calibration, in rows. It keeps a band of few rows from learning their items."""
MOST_TURNS = 5
"""A row comes up once for each of its items, up to this many: short rows are common, but hold few itemsets."""


def fit(source: Transactions, spec: Spec) -> Vae:
    options, rng = spec.vae, np.random.default_rng(spec.seed)
    with encoded(source, options, spec.device) as encoding:
        learner = _Autoencoder(encoding, options, rng)
        curves = train("vae", learner, source, np.minimum(source.lengths, MOST_TURNS), options, rng)
        # A small source gives several codes a row, or the clusters would fit the noise of the draws.
        rows = source.take(np.tile(np.arange(len(source)), np.clip(FITTED_CODES // len(source), 1, 16)))
        vocabulary, sizes = encoding.vocabulary, encoding.vocabulary.sizes(rows)
        gaussians, clusters = fit_gaussians(learner.codes(rows, rng), sizes, len(source), options, rng)
        decoder = export(learner.networks[1].averaged(), encoding)
    observed, description = Strata.of(sizes, clusters), describe(rows, clusters)
    corrections = np.zeros((size_bands(sizes).max() + 1, len(vocabulary)), np.float32)
    model = Vae(vocabulary, decoder, corrections, gaussians, observed, gaussians, observed, curves, description)
    return (_calibrated(model, source, rng) if options.calibrate else model).steered(spec)


def _calibrated(model: Vae, source: Itemsets, rng: np.random.Generator) -> Vae:
    """Correct how often each item is drawn in rows of each size. The clusters' codes are not quite the source's."""
    vocabulary, (bands, tokens) = model.vocabulary, model.corrections.shape
    sampled = min(CALIBRATION_ROWS, 16 * len(source))

    def tally(rows: Itemsets) -> Floats:
        cells = size_bands(vocabulary.sizes(rows))[rows.owners] * tokens + vocabulary.token_of[rows.items]
        counts = np.bincount(cells, minlength=bands * tokens).reshape(bands, tokens)
        return counts * (min(sampled, len(source)) / len(rows)) + CAUTION

    observed = tally(source)
    for _ in range(CALIBRATION_ROUNDS):
        drawn = tally(model.sample(sampled, rng))
        corrections = model.corrections * (1 - CAUTION / drawn) + np.log(observed / drawn)
        model = replace(model, corrections=corrections.astype(np.float32))
    return model


class _Autoencoder:
    def __init__(self, encoding: Encoding, options: VaeOptions, rng: np.random.Generator) -> None:
        vocabulary, adam = encoding.vocabulary, Adam(options.learning_rate, options.weight_decay)
        moments = np.zeros(2 * options.latent, np.float32)
        encoder = perceptron(len(vocabulary), options.hidden, moments, encoding, rng, spread=0.3)
        decoder = perceptron(options.latent, options.hidden, np.log(vocabulary.frequencies), encoding, rng)
        self.networks = [Network(encoder, encoding, adam), Network(decoder, encoding, adam)]
        self._encoding, self._options = encoding, options

    def step(self, rows: Itemsets, number: int, pace: float, rng: np.random.Generator) -> float:
        encoder, decoder = (network.weights() for network in self.networks)
        beta = self._options.beta * min(1, (number + 1) / WARM_UP_STEPS)
        return minimise(self._loss(encoder, decoder, rows, beta, rng), self.networks, pace)

    def validate(self, rows: Itemsets, rng: np.random.Generator) -> float:
        encoder, decoder = (network.averaged() for network in self.networks)
        return self._loss(encoder, decoder, rows, self._options.beta, rng).item()

    def codes(self, rows: Itemsets, rng: np.random.Generator) -> Singles:
        """A draw from each row's posterior. The means alone would be narrower than what the decoder was trained on."""
        parts = np.split(np.arange(len(rows)), range(ENCODED_ROWS, len(rows), ENCODED_ROWS))
        encoder = self.networks[0].averaged()
        return np.concatenate([array(self._encode(encoder, rows.take(part), rng)[0]) for part in parts])

    def _sizes(self, rows: Itemsets) -> Tensor | None:
        return self._encoding.counts(self._encoding.vocabulary.sizes(rows)) if self._options.length_input else None

    def _encode(self, encoder: Weights, rows: Itemsets, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """A code for each row, and the total KL divergence of their posteriors from the prior."""
        encoding = self._encoding
        units = encoding.embed(encoding.vocabulary.token_of[rows.items], rows.lengths, encoder["entry"])
        mean, log_variance = finish(encoder, units, self._sizes(rows)).chunk(2, dim=1)
        log_variance = log_variance.clamp(-12, 4)
        normal = encoding.tensor(rng.standard_normal(mean.shape, np.float32))
        divergence = (log_variance.exp() - 1 - log_variance + mean.square()).sum() / 2
        return torch.addcmul(mean, (log_variance / 2).exp(), normal), divergence

    def _loss(
        self, encoder: Weights, decoder: Weights, rows: Itemsets, beta: float, rng: np.random.Generator
    ) -> Tensor:
        codes, divergence = self._encode(encoder, rows, rng)
        log_shares = self._encoding.log_shares(finish(decoder, codes @ decoder["entry"], self._sizes(rows)))
        return (beta * divergence - log_shares.flatten().dot(self._encoding.matrix(rows).flatten())) / len(rows)
