"""Gives each job a worker, first come first served, and stops a job that passes a limit or is abandoned."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from probdb.errors import Error, LimitError
from probdb.server.jobs import Job, Outcome, Step
from probdb.server.options import Options
from probdb.server.process import Worker

_WATCH_SECONDS = 0.1
_GRACE_SECONDS = 1.0  # a worker that stops SQL by itself stays warm
_PATIENCE_SECONDS = 0.3  # a new worker costs more than letting a short query end
_RETRY_SECONDS = 2.0

_log = logging.getLogger("probdb.server")


class Busy(Error):
    """No worker is to be had."""


class Abandoned(Exception):
    """The client has gone."""


class Pool:
    def __init__(self, database: str, options: Options, folder: Path) -> None:
        self._database, self._options, self._folder = database, options, folder
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []  # the one that was used last is the warmest
        self._waiting: deque[asyncio.Future[Worker]] = deque()
        self._replacements: set[asyncio.Task[None]] = set()
        self.running = 0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    async def open(self) -> None:
        await asyncio.gather(*(self._add() for _ in range(self._options.workers)))

    async def close(self) -> None:
        for task in self._replacements:
            task.cancel()
        await asyncio.gather(*self._replacements, return_exceptions=True)
        await asyncio.gather(*(worker.stop() for worker in self._workers))

    async def run(
        self, job: Job, until_gone: Callable[[], Awaitable[Any]], note: Callable[[Step], None]
    ) -> Outcome:
        """`until_gone` returns when the client has left. `note` is told of the job's progress."""
        gone = asyncio.ensure_future(until_gone())
        try:
            worker = await self._take(gone)
            reply = asyncio.create_task(worker.run(job, note))
            self.running += 1
            try:
                outcome = await self._watch(worker, reply, gone)
            except BaseException:
                reply.cancel()
                self._replace(worker)
                raise
            finally:
                self.running -= 1
        finally:
            gone.cancel()
        if worker.memory() > self._options.memory * 3 // 4:  # the next query is owed its share
            self._replace(worker)
        else:
            self._offer(worker)
        return outcome

    async def _take(self, gone: asyncio.Future[Any]) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).is_alive:
                return worker
            self._replace(worker)
        if self.waiting + self.running >= self._options.waiting + self._options.workers:
            raise Busy("the server has too many queries waiting", hint="Try again in a moment.")
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await asyncio.wait([turn, gone], timeout=self._options.seconds, return_when="FIRST_COMPLETED")
        finally:
            if not turn.done():
                self._waiting.remove(turn)
        if turn.done():
            return turn.result()
        if gone.done():
            raise Abandoned
        raise Busy(f"no worker came free in {self._options.seconds} s", hint="Try again later.")

    async def _watch(
        self, worker: Worker, reply: asyncio.Task[Outcome], gone: asyncio.Future[Any]
    ) -> Outcome:
        options, started = self._options, time.monotonic()
        while not (await asyncio.wait([reply], timeout=_WATCH_SECONDS))[0]:
            seconds = time.monotonic() - started
            if gone.done() and seconds > _PATIENCE_SECONDS:
                raise Abandoned
            if seconds > options.seconds + _GRACE_SECONDS:
                hint = "Ask for less at once, or start the server with a larger --max-seconds."
                raise LimitError("the query took longer than its limit of time", hint=hint)
            if worker.memory(with_children=seconds > 1) > options.memory:
                hint = "Ask for less at once, or start the server with fewer workers or more PROBDB_MEMORY."
                raise LimitError("the query needs more memory than it may use", hint=hint)
        return reply.result()

    def _offer(self, worker: Worker) -> None:
        if self._waiting:
            self._waiting.popleft().set_result(worker)
        else:
            self._idle.append(worker)

    async def _add(self) -> None:
        worker = await Worker.start(self._database, self._options, self._folder)
        self._workers.add(worker)
        self._offer(worker)

    def _replace(self, worker: Worker) -> None:
        async def replace() -> None:
            await worker.stop()
            self._workers.discard(worker)
            while True:
                try:
                    return await self._add()
                except (Error, OSError):
                    _log.error("A worker could not start. Trying again in %g s.", _RETRY_SECONDS)
                    await asyncio.sleep(_RETRY_SECONDS)

        task = asyncio.create_task(replace())
        self._replacements.add(task)
        task.add_done_callback(self._replacements.discard)
