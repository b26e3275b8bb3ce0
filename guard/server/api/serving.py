"""Putting the endpoint on a port, and taking it off without losing a request."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING

import uvicorn

from guard.server.listening import address, listen, require_safe_keys

if TYPE_CHECKING:
    from guard.runtime.scheduler import Scheduler
    from guard.server.api.metrics import Metrics

POLICY_POLL_SECONDS = 1.0


class ApiServer:
    """Takes its port when it is made, before any wait for a model, and answers in `run`."""

    def __init__(self, host: str = "127.0.0.1", port: int = 8000, keys: Sequence[str] = ()) -> None:
        require_safe_keys(host, keys)
        self._keys = keys
        self._socket = listen(host, port)
        self.url = f"{address(host, self._socket)}/v1"
        self._stops = 0

    def stop(self, *_: object) -> None:
        """Take no more requests and finish the accepted ones. Called again, it cuts those short."""
        self._stops += 1

    def stop_on_signals(self) -> None:
        """Have SIGTERM and Ctrl-C call `stop`."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.stop)

    def run(self, scheduler: "Scheduler", *names: str) -> None:
        """The model runs in this thread and HTTP in another. It returns when every accepted request is recorded."""

        def answer_http() -> None:
            try:
                asyncio.run(self._serve(scheduler, names))
            finally:
                scheduler.close()
                scheduler.cancel_all()

        http = Thread(target=answer_http, name="guard-http", daemon=True)
        with self._socket:
            http.start()
            scheduler.run()
            http.join()

    async def _serve(self, scheduler: "Scheduler", names: Sequence[str]) -> None:
        from guard.server.api.app import create_app
        from guard.server.api.metrics import Metrics

        metrics, stopping, drain = Metrics(scheduler), asyncio.Event(), scheduler.capacity.drain_seconds
        config = uvicorn.Config(
            create_app(scheduler, metrics, stopping, names, self._keys),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            # Longer than the drain, so that a client whose answer is cut short is told so.
            timeout_graceful_shutdown=drain + 3,
            # Longer than clients and proxies keep an idle connection, or they would send on one as it closes.
            timeout_keep_alive=75,
        )
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([self._socket]))
        watching = asyncio.create_task(_watch_policy(scheduler, metrics, stopping))
        await self._until(serving, stops=1)
        stopping.set()
        server.should_exit = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._until(serving, stops=2), drain)
        scheduler.cancel_all()
        await asyncio.gather(serving, watching)

    async def _until(self, serving: "asyncio.Task[None]", stops: int) -> None:
        """A signal handler may take no lock, so it only counts, and this looks."""
        while self._stops < stops and not serving.done():
            await asyncio.wait([serving], timeout=0.1)


async def _watch_policy(scheduler: "Scheduler", metrics: "Metrics", stopping: asyncio.Event) -> None:
    from guard.runtime.reloading import PolicyWatch

    def tell(sentence: str, taken: bool) -> None:
        metrics.reloads.labels("taken" if taken else "refused").inc()
        logging.getLogger("guard").warning(sentence)

    path = scheduler.guard.policy.path
    watch = PolicyWatch(scheduler, path, tell) if path else None
    while watch and not stopping.is_set():
        try:
            await asyncio.wait_for(stopping.wait(), POLICY_POLL_SECONDS)
        except TimeoutError:
            await asyncio.to_thread(watch.look)
