"""One worker, as the server sees it."""

import asyncio
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from probdb.errors import LimitError
from probdb.server.jobs import LENGTH, Job, Outcome, Step, framed
from probdb.server.options import Options
from probdb.settings import Limits


class Worker:
    def __init__(self, process: asyncio.subprocess.Process, scratch: str) -> None:
        self._process, self._scratch = process, scratch

    @staticmethod
    async def start(database: str, options: Options, folder: Path) -> "Worker":
        """Its temporary files lie in a folder that goes when it does."""
        scratch = tempfile.mkdtemp(dir=folder)
        environment = {
            **{name: value for name, value in os.environ.items() if name != "PROBDB_TOKEN"},
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "TMPDIR": scratch,
            "PROBDB_MEMORY": f"{options.memory // 1000}KB",
            Limits.variable("seconds"): str(options.seconds),
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "probdb.server.worker", database, str(options.result_bytes)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment,
            process_group=0,  # Ctrl-C is for the server
        )
        worker = Worker(process, scratch)
        try:
            await worker._reply()
        except BaseException:
            await worker.stop()
            raise
        return worker

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    async def run(self, job: Job, note: Callable[[Step], None]) -> Outcome:
        assert self._process.stdin
        self._process.stdin.write(framed(job))
        while isinstance(reply := await self._reply(), Step):
            note(reply)
        return reply

    def memory(self, *, with_children: bool = False) -> int:
        """Resident bytes. To find the children takes milliseconds."""
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            children = process.children(recursive=True) if with_children else []
            # Mapped files, such as the database's cache, are shared by all workers and can be read again.
            sizes = (each.memory_info() for each in (process, *children))
            return sum(size.rss - getattr(size, "shared", 0) for size in sizes)
        return 0

    async def stop(self) -> None:
        """A child that compiles lineage ends by itself when its input does."""
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()
        await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    async def _reply(self) -> Outcome | Step:
        source = self._process.stdout
        assert source
        try:
            length = LENGTH.unpack(await source.readexactly(LENGTH.size))
            reply: Outcome | Step = pickle.loads(await source.readexactly(*length))
        except asyncio.IncompleteReadError:
            hint = "It may have run out of memory. Ask for less at once."
            raise LimitError("the query's process ended before it could answer", hint=hint) from None
        return reply
