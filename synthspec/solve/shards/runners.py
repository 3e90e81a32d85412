"""Where shards are solved: on threads, since the kernels release the GIL, or on Ray."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from synthspec.core.errors import SpecError
from synthspec.core.jit import cores
from synthspec.spec.schema import Shards

# One process writes and recounts every row, so more threads than this would only hold more shards in memory.
MAX_THREADS = 8


@dataclass(frozen=True)
class Runner:
    submit: Callable[[Any], Any]
    fetch: Callable[[Any], Any]
    workers: int

    def map(self, jobs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Each job with its result, in order. Only a few are ahead of the caller, which bounds the memory."""
        submitted = ((job, self.submit(job)) for job in jobs)
        ahead = deque(islice(submitted, self.workers))
        while ahead:
            job, pending = ahead.popleft()
            result = self.fetch(pending)
            ahead.extend(islice(submitted, 1))
            yield job, result


def runner(options: Shards, function: Callable[[Any], Any]) -> AbstractContextManager[Runner]:
    """A runner that applies `function` to jobs."""
    return (_on_ray if options.runner == "ray" else _on_threads)(function, options.workers)


@contextmanager
def _on_threads(function: Callable[[Any], Any], workers: int | None) -> Iterator[Runner]:
    workers = workers or min(cores(), MAX_THREADS)
    pool = ThreadPoolExecutor(workers)
    try:
        yield Runner(lambda job: pool.submit(function, job), Future.result, workers)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _on_ray(function: Callable[[Any], Any], workers: int | None) -> Iterator[Runner]:
    from synthspec.core.ray_cluster import connected

    with connected():
        import ray

        task, shared = ray.remote(_call_pickled), ray.put(pickle.dumps(function))
        workers = workers or int(ray.cluster_resources().get("CPU", 1))
        yield Runner(lambda job: task.remote(shared, pickle.dumps(job)), _fetch, workers)


def _call_pickled(function: bytes, job: bytes) -> bytes:
    """Ray would hand over arrays as read-only views, for which every kernel would be compiled a second time."""
    return pickle.dumps(pickle.loads(function)(pickle.loads(job)))


def _fetch(reference: Any) -> Any:
    import ray

    try:
        return pickle.loads(ray.get(reference))
    except ray.exceptions.RayTaskError as error:
        # The wrapper's message is a traceback, which would bury the one meant for the user.
        if isinstance(error.cause, SpecError):
            raise error.cause from None
        raise
