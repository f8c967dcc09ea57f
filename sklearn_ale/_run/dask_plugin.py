"""The one class that needs Dask, kept apart so that nothing else imports it."""

from typing import Any

from distributed import WorkerPlugin


class Payload(WorkerPlugin):
    """Holds an object on a worker for the length of one call."""

    def __init__(self, payload: Any) -> None:
        self.payload = payload
