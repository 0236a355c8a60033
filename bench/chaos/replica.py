"""One bot process, started again whenever it dies, as a service manager would."""

import asyncio
import contextlib
import multiprocessing
import os
import resource
import signal
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.process import BaseProcess
from pathlib import Path

from bench.chaos.launcher import Sabotage, launch
from bench.chaos.scaled_time import ScaledTime

# Each start is forked from a process that has done the imports, which take most of a second.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([launch.__module__])


class Replica:
    def __init__(
        self,
        env: Mapping[str, str],
        log: Path,
        scaled: ScaledTime,
        seat: int,
        sabotage: Sabotage | None = None,
    ) -> None:
        self.env, self.log = env, log
        self._scaled, self._seat, self._sabotage = scaled, seat, sabotage
        self._process: BaseProcess | None = None
        self.may_start = asyncio.Event()
        self.may_start.set()

    @property
    def running(self) -> bool:
        return self._process is not None

    async def supervise(self, pause: Callable[[], float]) -> None:
        while True:
            await self.may_start.wait()
            await self.run_once()
            await asyncio.sleep(pause())

    async def run_once(self) -> int | None:
        """The exit code."""
        arguments = self.env, self.log, self._scaled, self._seat, self._sabotage
        process = _FORKS.Process(target=launch, args=arguments, daemon=True)
        self._scaled.keep_pace_with(self._seat)
        process.start()
        self._process, exited, loop = process, asyncio.Event(), asyncio.get_running_loop()
        loop.add_reader(process.sentinel, exited.set)
        try:
            await exited.wait()
        finally:
            loop.remove_reader(process.sentinel)
            self.kill()
            process.join()
            self._scaled.go_on_without(self._seat)
        return process.exitcode

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        with self._meanwhile(
            lambda pid: os.kill(pid, signal.SIGSTOP), lambda pid: os.kill(pid, signal.SIGCONT)
        ):
            self._scaled.go_on_without(self._seat)
            yield

    def unable_to_write(self) -> contextlib.AbstractContextManager[None]:
        """Every write to a file fails, as on a full disk."""
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        return self._meanwhile(
            lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1])),
            lambda pid: resource.prlimit(pid, resource.RLIMIT_FSIZE, usual),
        )

    @contextlib.contextmanager
    def _meanwhile(
        self, do: Callable[[int], object], undo: Callable[[int], object]
    ) -> Iterator[None]:
        process = self._process

        def apply(action: Callable[[int], object]) -> None:
            if process and process.pid and process.is_alive():
                with contextlib.suppress(ProcessLookupError):
                    action(process.pid)

        apply(do)
        try:
            yield
        finally:
            apply(undo)
