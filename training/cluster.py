"""Parallel workers on Ray: on this machine alone, where it listens and talks only on loopback, or on a cluster."""

import ctypes
import ipaddress
import logging
import os
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import cv2
import psutil
import torch

from splatpilot.calib.errors import InputError
from splatpilot.sim.progress import Progress, quietly

Result = TypeVar("Result")
Job = Any  # Ray's reference to a result, which stays in its shared store until the last reference goes

RETRIES = 5  # of a job whose worker died
TOKEN = secrets.token_hex(32)  # Ray keeps the first that a process gives it
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
GPU_SHARE = 1 / 16  # of a card, for each worker that renders on one

# Left to itself, Ray binds the LAN address, probes cloud metadata addresses, and reports its use.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # read when Ray is imported


@contextmanager
def private_ray(loopback: bool = True) -> Iterator[Path]:
    """The environment to import and start Ray in. Yields a folder for its files."""
    with tempfile.TemporaryDirectory(prefix="splatpilot-", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # stops the metadata probe
        Path(home, "ray").mkdir()
        for kept in (Path.home() / name for name in (".cache", ".ray")):  # compiled kernels, and a cluster's token
            if kept.is_dir():
                Path(home, kept.name).symlink_to(kept)
        with mock.patch.dict(os.environ, QUIET | (LOOPBACK if loopback else {}), HOME=home, RAY_TMPDIR=home):
            yield Path(home)


class Workers:
    """`count` of them here, one for each core by default, or all that the cluster at `address` has."""

    def __init__(self, count: int | None = None, address: str | None = None, device: str = "cpu") -> None:
        self._count, self._address, self.device = count or len(os.sched_getaffinity(0)), address, device
        self.draw_on = device if find_spec("gsplat") else "cpu"  # `device` is the learner's
        self.apart = bool(address) or device != "cpu"  # from the learner's cores, so that both can work at once

        self._entered = 0

    def __enter__(self) -> "Workers":
        """Ray starts at the outermost `with`."""
        if not self._entered:
            self._start()
        self._entered += 1
        return self

    def _start(self) -> None:
        _keep_freed_memory()
        with ExitStack() as stack:
            home = stack.enter_context(private_ray(self._address is None or _is_loopback(self._address)))
            options: dict[str, Any] = {"address": self._address, "logging_level": logging.ERROR, "log_to_driver": False}
            if self._address is None:  # the token keeps this machine's other users out
                token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": TOKEN}
                stack.enter_context(mock.patch.dict(os.environ, token))
                options |= {"address": "local", "num_cpus": self._count, "include_dashboard": False}
                options |= {"_node_ip_address": "127.0.0.1", "_temp_dir": str(home)}
            import ray

            stack.callback(ray.shutdown)
            try:
                ray.init(**options)
            except (ConnectionError, ValueError) as error:
                raise InputError(f"cannot reach a Ray cluster at {self._address}") from error
            stack.enter_context(_swept_if_killed(home))
            self._ray, self._stack = ray, stack.pop_all()
        if not ray.cluster_resources().get("GPU"):
            self.draw_on = "cpu"
        self._remote: Any = ray.remote(max_retries=RETRIES, max_calls=0, num_gpus=GPU_SHARE * (self.draw_on != "cpu"))(
            _work
        )

    def __exit__(self, *_: object) -> None:
        self._entered -= 1
        if not self._entered:
            self._stack.close()

    def start(self, function: Callable[..., Any], seeds: Iterable[int], *shared: object) -> list[Job]:
        """`function(seed, *shared)` for each seed. What is shared is copied as it is now, once for each machine."""
        if self.device != self.draw_on:  # a worker may have no GPU to unpack the learner's weights on
            shared = tuple(deepcopy(each).cpu() if isinstance(each, torch.nn.Module) else each for each in shared)
        held = self._ray.put(shared)
        return [self._remote.remote(function, seed, held) for seed in seeds]

    def results(self, jobs: Sequence[Job], advance: Progress = quietly) -> list[Any]:
        results = []
        for job in jobs:
            try:
                results.append(self._ray.get(job))
            except self._ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, InputError | OSError):
                    raise error.cause from None
                raise
            except self._ray.exceptions.RayError as error:
                raise ChildProcessError("workers keep dying, perhaps for lack of memory") from error
            advance(len(results), len(jobs))
        return results


@contextmanager
def _swept_if_killed(home: Path) -> Iterator[None]:
    """Otherwise two of Ray's helpers would outlast a killed run by a minute, and its files for good."""
    helpers = [str(each.pid) for each in psutil.Process().children(recursive=True) if each.name().startswith("ray::")]
    script = 'read _ || { home=$1; shift; kill -9 "$@"; sleep 2; rm -rf -- "$home"; } 2>/dev/null'
    command = ["/bin/sh", "-c", script, "janitor", str(home), *helpers]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as janitor:
        try:
            yield
        finally:
            janitor.communicate(b"\n")


def _work(function: Callable[..., Result], seed: int, shared: tuple[object, ...]) -> Result:
    _keep_freed_memory()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with torch.no_grad():
        return function(seed, *shared)


def _keep_freed_memory() -> None:
    """Or glibc hands every large tensor back to the kernel, and faulting its pages in again is slow."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
