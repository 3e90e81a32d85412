"""The training loop that the neural backends share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import torch

from synthspec.backends.model import Curve
from synthspec.backends.neural.network import Encoding, Network
from synthspec.backends.sampling.vocabulary import Vocabulary
from synthspec.errors import SpecError
from synthspec.progress import Progress
from synthspec.spec.learned import TrainingOptions
from synthspec.transactions import Counts, Itemsets, Transactions

CHECK_STEPS = 50
VALIDATION_ROWS = 4096
TOLERANCE = 3e-4
"""A validation loss counts as better when it falls by this share."""
FINAL_SHARE = 0.3
"""The length of the last stretch, on all rows, as a share of the steps that led to the best weights."""
MIN_TORCH_FOR_MPS = "2.10"
"""Earlier releases lack operators for Apple's GPU that training needs, such as the backward pass of embedding_bag."""


class Learner(Protocol):
    networks: list[Network]

    def step(self, rows: Itemsets, number: int, pace: float, rng: np.random.Generator) -> float:
        """Learn from a batch, at `pace` times the usual rate, and return its loss."""
        ...

    def validate(self, rows: Itemsets, rng: np.random.Generator) -> float:
        """The loss of the averaged weights on unseen rows."""
        ...


@contextmanager
def encoded(source: Transactions, options: TrainingOptions, device: str) -> Iterator[Encoding]:
    """The source's encoding, with torch set up to repeat; the caller's settings come back afterwards.

    One thread rounds the same way on every machine, and at these sizes more would gain little. All random numbers come
    from numpy, so torch's own generators are never touched.
    """
    if not len(source.items):
        raise SpecError("Every row of the source is empty, so there is nothing to train on.")
    vocabulary = Vocabulary.of(source, options.modelled_items)
    encoding = Encoding(vocabulary, int(source.lengths.max()), choose_device(device))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield encoding
    except NotImplementedError as error:
        raise SpecError(f"device: this torch cannot train on {encoding.device}. Upgrade it, or choose cpu.") from error
    finally:
        torch.set_num_threads(threads)


def choose_device(name: str) -> torch.device:
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cuda"] * bool(gpus) + gpus + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    if name != "auto" and name not in present:
        raise SpecError(f"device: torch finds no {name!r} here. Choose from auto, {', '.join(present)}.")
    best = "cpu" if present[0] == "mps" and torch.__version__ < MIN_TORCH_FOR_MPS else present[0]
    return torch.device(best if name == "auto" else name)


def train(
    name: str, learner: Learner, rows: Itemsets, turns: Counts, options: TrainingOptions, rng: np.random.Generator
) -> tuple[Curve, ...]:
    """Train until the validation loss stops falling; then, from the best weights, briefly on all rows, slowing down.

    Each row comes up `turns[row]` times in a pass over the data.
    """
    order = rng.permutation(np.flatnonzero(turns))
    spared = min(int(len(order) * options.validation_share), VALIDATION_ROWS)
    # A handful of rows has none to spare, and is validated on itself.
    unseen, seen = order[:spared] if spared else order, order[spared:]
    validation = rows.take(np.resize(rng.permutation(np.repeat(unseen, turns[unseen])), VALIDATION_ROWS))
    batches, progress = _batches(rows, seen, turns, options.batch_size, rng), Progress(f"Training {name}")

    history: list[tuple[int, float, float]] = []
    steps, best_step, best_loss, best = 0, 0, math.inf, []
    while steps < options.max_steps and steps - best_step < options.patience * CHECK_STEPS:
        numbers = range(steps, steps := min(steps + CHECK_STEPS, options.max_steps))
        training_loss = float(np.mean([learner.step(next(batches), number, 1.0, rng) for number in numbers]))
        with torch.no_grad():
            loss = learner.validate(validation, np.random.default_rng(0))
        _check_finite(name, training_loss + loss)
        history.append((steps, training_loss, loss))
        progress.update(f"step {steps:,}, validation loss {loss:.4g}")
        if loss < best_loss * (1 - TOLERANCE) - 1e-4:
            best_step, best_loss, best = steps, loss, [network.checkpoint() for network in learner.networks]

    for network, checkpoint in zip(learner.networks, best, strict=True):
        network.restore(checkpoint)
    batches, last = _batches(rows, order, turns, options.batch_size, rng), math.ceil(best_step * FINAL_SHARE)
    for number in range(last):
        _check_finite(name, learner.step(next(batches), best_step + number, 1 - number / last, rng))
        progress.update(f"on all rows, step {number:,} of {last:,}")
    for network in learner.networks:
        network.restore(network.flat.detach().clone())
    checks, training_losses, losses = zip(*history, strict=True)
    return Curve("Training", "step", "loss", checks, training_losses), Curve(
        "Validation", "step", "loss", checks, losses
    )


def _batches(rows: Itemsets, used: Counts, turns: Counts, size: int, rng: np.random.Generator) -> Iterator[Itemsets]:
    """Shuffled passes over the used rows, without end."""
    one_pass = np.repeat(used, turns[used])
    repeated = np.tile(one_pass, math.ceil(4 * size / len(one_pass)))
    while True:
        order = rng.permutation(repeated)
        for first in range(0, len(order) - size + 1, size):
            yield rows.take(order[first : first + size])


def _check_finite(name: str, loss: float) -> None:
    if not math.isfinite(loss):
        raise SpecError(f"Training diverged: the loss is no longer a number. Lower {name}.learning_rate.")
