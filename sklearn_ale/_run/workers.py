"""Fanning jobs out with joblib, on this machine or a Dask cluster."""

import gc
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from joblib import cpu_count, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from .._base.stats import Array
from .._data.dataset import Dataset
from .._data.devices import is_device_array, is_on_cpu
from .._libraries import adapt
from .._libraries.adapter import package_of
from .._model.estimators import replace_members
from .._model.predictor import BatchCaller, Edits, cut, even_slices
from .._model.response import RawOutput

# Finding the device arrays that a model holds, and that pickling it would copy.


_MAX_VISITED = 50_000  # weights lie near the top; a vocabulary can be endless
_LEAVES = (str, bytes, int, float, type, ModuleType)


def held_device_arrays(model: Any) -> Iterator[Any]:
    """Yield the device arrays in a model's attributes, the nearest first.

    A function holds its defaults, its closure, and the globals that it names.
    """
    waiting, seen = deque([model]), {id(model): model}  # which keeps each id in use
    while waiting and len(seen) < _MAX_VISITED:
        if is_device_array(item := waiting.popleft()):
            yield item
            continue
        for member in _members(item):
            if not isinstance(member, _LEAVES) and id(member) not in seen:
                seen[id(member)] = member
                waiting.append(member)


def _members(item: Any) -> Iterable[Any]:
    """Return the objects that an object holds directly.

    They are a container's first items, what a function refers to, or else the
    attributes.
    """
    if isinstance(item, dict):
        return list(item.values())[:_MAX_VISITED]
    if isinstance(item, list | tuple):
        return item[:_MAX_VISITED]
    if isinstance(item, MethodType):
        return [item.__self__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, FunctionType):
        named = [item.__globals__.get(name) for name in _names(item.__code__)]
        closure = gc.get_referents(*item.__closure__ or ())  # which skips empty cells
        return [*named, *closure, item.__defaults__, item.__kwdefaults__]
    if package_of(type(item)) == "torch" and hasattr(item, "state_dict"):
        # TorchScript keeps its weights out of its attributes, and cannot be pickled.
        return [*item.state_dict().values(), *vars(item).values()]
    return list(getattr(item, "__dict__", {}).values())


def _names(code: CodeType) -> list[str]:
    """Return the global and attribute names in code, and in the code nested in it."""
    nested = (const for const in code.co_consts if isinstance(const, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]


_MIN_ROWS_A_WORKER = 16  # fewer are not worth sending


class Workers(ExitStack):
    """The workers of one call. Leaving the context frees what they were sent.

    ``payload`` is what they will need, such as a model and a table. If it holds device
    arrays they are threads, since each process would put a copy on the device.
    """

    def __init__(self, n_jobs: int | None, payload: Any = None) -> None:
        super().__init__()
        self.n_jobs, self.count = n_jobs, effective_n_jobs(n_jobs)
        self.backend = get_active_backend()[0]
        self.backend_name = None  # set where it is not the caller's choice
        # A cluster's cores are worth a copy of arrays that lie in main memory.
        is_cluster = hasattr(self.backend, "client")
        if self.count > 1 and any(
            not (is_cluster and is_on_cpu(a)) for a in held_device_arrays(payload)
        ):
            self.backend_name = "threading"
            with parallel_config(backend=self.backend_name):
                self.count = effective_n_jobs(n_jobs or self.count)
                self.n_jobs, self.backend = self.count, get_active_backend()[0]
        self.client: Any = getattr(self.backend, "client", None)  # Dask's
        # A Dask worker runs one task on each of its threads.
        self.n_threads = 1 if self.client else max(1, cpu_count() // self.count)
        self._shared: dict[int, _Resident] = {}

    def share(self, payload: Any) -> Any:
        """Return what to pass to jobs in place of a large object that they all need.

        That is the object itself, except on a Dask cluster. There it is sent to each
        worker once, and a handle comes back, which ``map`` exchanges for the object.
        None stays None.
        """
        if self.client is None or payload is None:
            return payload
        if id(payload) not in self._shared:
            from distributed import WorkerPlugin

            # Scattered data dies with the worker that holds it. A plugin is kept by the
            # scheduler, and reaches each worker once, including those that join later.
            plugin: Any = WorkerPlugin()
            plugin.payload, name = payload, f"sklearn-ale-{uuid.uuid4().hex}"
            self.client.register_plugin(plugin, name=name)
            self.callback(self.client.unregister_worker_plugin, name)
            self._shared[id(payload)] = _Resident(name, payload)
        return self._shared[id(payload)]

    def map(
        self, function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Yield ``function(*job)`` for each job, in order, computed on the workers.

        Handles from ``share`` among the arguments are replaced by their objects, and
        each worker's thread pools are capped.
        """
        streams = getattr(self.backend, "supports_return_generator", False)
        parallel = Parallel(
            self.n_jobs,
            backend=self.backend_name,
            return_as="generator" if streams else "list",
            batch_size=1,
        )
        # BLAS has one setting for a process, which concurrent tasks would each restore.
        is_threaded = getattr(self.backend, "uses_threads", False) or self.client
        pools = "openmp" if is_threaded else None
        with limited_pools(self.n_threads, "blas") if is_threaded else nullcontext():
            yield from parallel(
                delayed(_run)(function, job, self.n_threads, pools) for job in jobs
            )


class ParallelCaller(BatchCaller):
    """Calls the model on the workers, with a share of the rows for each."""

    def __init__(self, model: Any, data: Dataset, workers: Workers) -> None:
        super().__init__(model, data)
        self.workers = workers

    @cached_property
    def for_workers(self) -> Any:
        """A plain caller to send, or its handle: the table, and the capped model."""
        model = with_threads(self.model, self.workers.n_threads)
        return self.workers.share(BatchCaller(model, self.data))

    def _outputs(self, method: str, rows: Array, edits: Edits) -> Iterator[RawOutput]:
        """Yield the output for each worker's share, unless the rows are too few."""
        if len(rows) < _MIN_ROWS_A_WORKER * self.workers.count:
            return super()._outputs(method, rows, edits)
        tasks = (
            (self.for_workers, method, rows[part], cut(edits, part))
            for part in even_slices(len(rows), self.workers.count)
        )
        return self.workers.map(BatchCaller.__call__, tasks)


class _Resident:
    """An object that every Dask worker already holds, so that only its name is sent."""

    def __init__(self, name: str, local: Any = None) -> None:
        # joblib runs tasks in the caller's process if a cluster shrinks to one thread.
        self.name, self.local = name, local

    def __reduce__(self) -> tuple[Any, ...]:
        return _Resident, (self.name,)

    def fetch(self) -> Any:
        """Return the object itself, on a worker or in the caller's process."""
        if self.local is not None:
            return self.local
        from distributed import get_worker

        plugin: Any = get_worker().plugins[self.name]
        return plugin.payload


def _run(
    function: Callable[..., Any],
    job: tuple[Any, ...],
    n_threads: int,
    pools: str | None,
) -> Any:
    """Return ``function(*job)`` on a worker, with the model's threads capped.

    Handles in ``job`` are replaced by their objects. ``pools`` says which thread pools
    get at most ``n_threads``: "openmp", or None for BLAS too.
    """
    arguments = [item.fetch() if isinstance(item, _Resident) else item for item in job]
    # A forest's own joblib loop then runs in line.
    with limited_pools(n_threads, pools), parallel_config(backend="sequential"):
        return function(*arguments)


def limited_pools(n_threads: int, user_api: str | None) -> AbstractContextManager[Any]:
    """Return a context in which thread pools have at most ``n_threads``.

    ``user_api`` is "blas", "openmp" or None for both. A smaller pool is left as it is.
    """
    pools = [p for p in threadpool_info() if user_api in (None, p["user_api"])]
    limits = {p["prefix"]: n_threads for p in pools if p["num_threads"] > n_threads}
    return threadpool_limits(limits) if limits else nullcontext()


def with_threads(model: Any, n_threads: int) -> Any:
    """Return the model, or a copy in which no booster uses more than ``n_threads``."""
    return replace_members(model, lambda member: adapt(member).with_threads(n_threads))
