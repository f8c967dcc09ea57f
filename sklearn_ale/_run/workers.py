"""Fanning jobs out with joblib, on this machine or a Dask cluster."""

import gc
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from joblib import cpu_count, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._data.devices import is_device_array, is_on_cpu
from .._libraries.adapter import package_of
from .._model.estimators import limited_pools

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
        if self.count > 1 and self._needs_threads(payload):
            self.backend_name = "threading"
            with parallel_config(backend=self.backend_name):
                self.count = effective_n_jobs(n_jobs or self.count)
                self.n_jobs, self.backend = self.count, get_active_backend()[0]
        self.client: Any = getattr(self.backend, "client", None)  # Dask's
        # A Dask worker runs one task on each of its threads.
        self.n_threads = 1 if self.client else max(1, cpu_count() // self.count)
        self._shared: dict[int, tuple[Any, _Resident]] = {}

    def _needs_threads(self, payload: Any) -> bool:
        """Tell whether the payload has device arrays, so workers must be threads.

        On a Dask cluster, those that lie in main memory do not count.
        """
        arrays = held_device_arrays(payload)
        if hasattr(self.backend, "client"):  # a cluster's cores are worth a copy
            return not all(map(is_on_cpu, arrays))
        return any(True for _ in arrays)

    def share(self, payload: Any) -> Any:
        """Return what to pass to jobs in place of a large object that they all need.

        That is the object itself, except on a Dask cluster. There it is sent to each
        worker once, and a handle comes back, which ``map`` exchanges for the object.
        None stays None.
        """
        if self.client is None or payload is None:
            return payload
        if id(payload) not in self._shared:
            self._shared[id(payload)] = (payload, self._install(payload))
        return self._shared[id(payload)][1]

    def _install(self, payload: Any) -> "_Resident":
        """Send an object to every Dask worker, and return a handle for it.

        The workers drop it when this context is left.
        """
        # Scattered data dies with the worker that holds it. A plugin is kept by the
        # scheduler, and reaches each worker once, including those that join later.
        from .dask_plugin import Payload

        name = f"sklearn-ale-{uuid.uuid4().hex}"
        self.client.register_plugin(Payload(payload), name=name)
        self.callback(self.client.unregister_worker_plugin, name)
        return _Resident(name, payload)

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
        in_process = (
            getattr(self.backend, "uses_threads", False) or self.client is not None
        )
        with ExitStack() as stack:
            if in_process:
                stack.enter_context(limited_pools(self.n_threads, "blas"))
            pools = "openmp" if in_process else None
            yield from parallel(
                delayed(_run)(function, job, self.n_threads, pools) for job in jobs
            )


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
