"""A perceptron with its optimiser, and the tensors that stand for rows."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from synthspec.backends.sampling.kernels import Singles
from synthspec.backends.sampling.networks import Layers
from synthspec.backends.sampling.vocabulary import Vocabulary
from synthspec.transactions import Counts, Itemsets, starts_of

Weights = dict[str, Tensor]
NEVER = -1e4
"""The logit of a token that cannot be drawn; an infinite one would make gradients NaN."""


class Encoding:
    """Rows as tensors on one device."""

    def __init__(self, vocabulary: Vocabulary, longest: int, device: torch.device) -> None:
        self.vocabulary = vocabulary
        self.device = device
        # A count is a row of ramps between knots that spread out, so rare large counts share what is learned.
        knots = np.unique(np.append(0, np.round(2 ** np.arange(0, np.log2(longest + 1) + 0.5, 0.5))))
        self.ramps = self.tensor(np.clip((np.arange(longest + 1)[:, None] - knots[:-1]) / np.diff(knots), 0, 1))
        self._slots = self.tensor(np.repeat(np.eye(vocabulary.columns + 1), np.diff(vocabulary.bounds), axis=0))

    def tensor(self, values: NDArray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values).to(self.device)

    def counts(self, values: Counts) -> Tensor:
        return self.ramps[self.tensor(values)]

    def dense(self, owners: Counts, tokens: Counts, values: NDArray | float, rows: int) -> Tensor:
        """(rows, tokens), with `values` added up at the given cells."""
        matrix = np.zeros(rows * len(self.vocabulary), np.float32)
        np.add.at(matrix, owners * len(self.vocabulary) + tokens, np.asarray(values, np.float32))
        return self.tensor(matrix.reshape(rows, -1))

    def matrix(self, rows: Itemsets) -> Tensor:
        return self.dense(rows.owners, self.vocabulary.token_of[rows.items], 1.0, len(rows))

    def embed(self, tokens: Counts, lengths: Counts, embeddings: Tensor) -> Tensor:
        """The sum of each row's embeddings, scaled so that long rows and short ones are of like size."""
        sums = functional.embedding_bag(
            self.tensor(tokens), embeddings, self.tensor(starts_of(lengths)[:-1]), mode="sum"
        )
        return sums * self.tensor(np.maximum(lengths, 1)[:, None] ** -0.5)

    def log_shares(self, logits: Tensor) -> Tensor:
        """Log-softmax within each slot."""
        if not self.vocabulary.columns:
            return logits.log_softmax(dim=1)
        logits = logits - logits.detach().amax(dim=1, keepdim=True)
        return logits - (logits.exp() @ self._slots + 1e-30).log() @ self._slots.T


def perceptron(
    inputs: int,
    hidden: tuple[int, ...],
    bias: Singles,
    encoding: Encoding,
    rng: np.random.Generator,
    spread: float | None = None,
) -> dict[str, NDArray]:
    """Starting weights for `finish`, whose outputs begin close to `bias`."""
    weights: dict[str, NDArray] = {
        "entry": rng.normal(0, spread or inputs**-0.5, (inputs, hidden[0])),
        "size": np.zeros((encoding.ramps.shape[1], hidden[0])),
        "bias": np.zeros(hidden[0]),
    }
    for layer, (before, after) in enumerate(pairwise([*hidden, len(bias)]), 1):
        last = layer == len(hidden)
        weights[f"weights{layer}"] = rng.normal(0, (0.1 if last else 1.0) * before**-0.5, (before, after))
        weights[f"bias{layer}"] = bias if last else np.zeros(after)
    return weights


def finish(weights: Weights, units: Tensor, sizes: Tensor | None, leak: float = 0.0) -> Tensor:
    """The outputs, from the inputs' part of the first layer's sums and the ramps of the rows' sizes."""
    units = units + (weights["bias"] if sizes is None else torch.addmm(weights["bias"], sizes, weights["size"]))
    for layer in _depths(weights):
        units = functional.leaky_relu(units, leak) if leak else units.relu()
        units = torch.addmm(weights[f"bias{layer}"], units, weights[f"weights{layer}"])
    return units


def _depths(weights: Weights) -> range:
    return range(1, 1 + sum(name.startswith("weights") for name in weights))


def array(values: Tensor) -> Singles:
    return values.detach().cpu().numpy().copy()


def export(weights: Weights, encoding: Encoding) -> Layers:
    return Layers(
        array(weights["entry"]),
        array(torch.addmm(weights["bias"], encoding.ramps, weights["size"])),
        tuple(array(weights[f"weights{layer}"]) for layer in _depths(weights)),
        tuple(array(weights[f"bias{layer}"]) for layer in _depths(weights)),
    )


@dataclass(frozen=True)
class Adam:
    rate: float
    decay: float
    momentum: float = 0.9
    memory: float = 0.99


class Network:
    """Named weights in one flat tensor, trained by AdamW, with a running average that smooths out the steps' noise.

    torch.optim is not used, because loading it takes longer than a small model takes to train.
    """

    def __init__(self, weights: dict[str, NDArray], encoding: Encoding, adam: Adam) -> None:
        self._shapes = {name: values.shape for name, values in weights.items()}
        self._lengths = [values.size for values in weights.values()]
        self._adam = adam
        self._steps = 0
        self.flat = encoding.tensor(np.concatenate([values.ravel() for values in weights.values()], dtype=np.float32))
        self._decays = encoding.tensor(
            np.repeat([adam.decay * (len(shape) > 1) for shape in self._shapes.values()], self._lengths)
        )
        self._average, self._mean, self._square = self.flat.clone(), self.flat * 0, self.flat * 0
        self.flat.requires_grad_()

    def _named(self, flat: Tensor) -> Weights:
        parts = zip(self._shapes.items(), flat.split(self._lengths), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}

    def weights(self) -> Weights:
        """The weights to compute a training loss with."""
        return self._named(self.flat)

    def frozen(self) -> Weights:
        return self._named(self.flat.detach())

    def averaged(self) -> Weights:
        """The weights to validate and to keep."""
        return self._named(self._average)

    def checkpoint(self) -> Tensor:
        return self._average.clone()

    def restore(self, checkpoint: Tensor) -> None:
        self.flat.detach().copy_(checkpoint)
        self._average.copy_(checkpoint)

    def descend(self, gradient: Tensor, pace: float) -> None:
        """One step, of `pace` times the usual size."""
        adam, flat, rate = self._adam, self.flat.detach(), self._adam.rate * pace
        self._steps += 1
        gradient = gradient + 1e-12  # Keeps the moments of idle weights from becoming subnormal, which is slow.
        self._mean.lerp_(gradient, 1 - adam.momentum)
        self._square.lerp_(gradient * gradient, 1 - adam.memory)
        spread = (self._square / (1 - adam.memory**self._steps)).sqrt_().add_(1e-8)
        flat.addcmul_(flat, self._decays, value=-rate)
        flat.addcdiv_(self._mean, spread, value=-rate / (1 - adam.momentum**self._steps))
        self._average.lerp_(flat, max(8 / (self._steps + 7), 0.002))


def minimise(loss: Tensor, networks: list[Network], pace: float) -> float:
    gradients = torch.autograd.grad(loss, [network.flat for network in networks])
    for network, gradient in zip(networks, gradients, strict=True):
        network.descend(gradient, pace)
    return loss.item()
