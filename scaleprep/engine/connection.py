"""Connecting to a cluster, or starting one on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dask
from dask.system import CPU_COUNT

from scaleprep import config
from scaleprep.engine import cluster
from scaleprep.engine.progress import LOG
from scaleprep.errors import ClusterError, ScaleprepError

if TYPE_CHECKING:
    from distributed import Client, Security

CERTIFICATE, KEY = "tls.crt", "tls.key"
CONNECT_SECONDS = 10
DRIVER_BYTES = 300 * config.MB
LEAST_WORKER_BYTES = 500 * config.MB
_LOOPBACK = "127.0.0.1"
_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
"""A terminal sends it to the workers too, and the driver stops them without their tracebacks."""
_LOCAL_CONFIG = {
    # A fixed trim threshold makes glibc map and unmap every large array.
    "distributed.nanny.pre-spawn-environ": dict.fromkeys(_POOLS, 1),
    # Blocks are sized to fit. Dask would count mapped files too, and pause a worker for good.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    # Dask's sampling and periodic checks cost each process a few percent of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1s",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@contextmanager
def connect(
    scheduler: str = "local",
    *,
    tls: str | os.PathLike[str] | None = None,
    wait: float | None = None,
) -> Iterator["Client"]:
    """Run the work of a `with` block on a Dask cluster, after checking that it is fit for it.

    Args:
        scheduler: A scheduler's address, or "local" to start worker processes on this machine,
            which listen on loopback only. `settings` around the block gives their number and the
            memory for all of them. A script then needs `if __name__ == "__main__":`.
        tls: A folder from `scaleprep certificates`, for mutual TLS.
        wait: How many seconds the cluster may be without workers. The default is 60.

    >>> import scaleprep as sp
    >>> with sp.settings(workers=1), connect("local") as client:
    ...     len(client.nthreads()), sp.read({"x": [1, 2, 3]}).count()
    (1, 3)
    """
    if wait is not None and not wait >= 0:
        raise ScaleprepError(f"wait must be a number of seconds, not {wait}.")
    security = None if tls is None else security_from(tls)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({} if wait is None else {"scaleprep.wait": wait}))
        if scheduler == "local":
            scheduler = stack.enter_context(_local(security))
        # A client that closes inside the block, as a lost one does, leaves its name in the setting.
        stack.enter_context(dask.config.set(scheduler=dask.config.get("scheduler", None)))
        client = stack.enter_context(_client(scheduler, security))
        stack.callback(cluster.connected.reset, cluster.connected.set(client))
        cluster.require_ready(client)
        LOG.info(
            "Connected to %s, with %d workers", client.scheduler.address, len(client.nthreads())
        )
        yield client


def _client(address: str, security: "Security | None") -> Any:
    from distributed import Client

    if security is not None and not address.startswith("tls://"):
        if "://" in address:
            raise ScaleprepError(
                f"With certificates, the address starts with tls://, not {address!r}."
            )
        address = f"tls://{address}"
    try:
        # A default client that failed to connect would stay, and be given all later work.
        Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False).close()
        return Client(address, timeout=CONNECT_SECONDS, security=security)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = (
            "that it has the certificates that tls= (--tls) names"
            if address.startswith("tls://")
            else "that it does not want TLS"
        )
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Check the address, that the "
            f"scheduler is running, and {advice}."
        ) from None


@contextmanager
def _local(security: "Security | None") -> Iterator[str]:
    from distributed import LocalCluster

    workers, memory = _local_size()
    with dask.config.set(_LOCAL_CONFIG), _environment_kept():
        try:
            started = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory or "auto",
                host=_LOOPBACK,
                protocol="tcp://" if security is None else "tls://",
                security=security,
                # Each serves HTTP even with no dashboard, and by default on every interface.
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                preload=[_IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise ClusterError(
                f"The worker processes did not start ({str(error).split('.')[0].strip()}). Each "
                'imports the main script, so put its work under `if __name__ == "__main__":`.'
            ) from None
        with started:
            yield started.scheduler_address


def _local_size() -> tuple[int, int | None]:
    """How many processes the settings allow, and the memory of each."""
    settings = config.current()
    workers = settings.workers or CPU_COUNT
    if settings.memory is None:
        return workers, None
    spare = settings.memory - DRIVER_BYTES
    if spare < LEAST_WORKER_BYTES:
        raise ScaleprepError(
            "A local cluster needs a memory of at least 850MB. Allow more, or run on threads."
        )
    workers = min(workers, spare // LEAST_WORKER_BYTES)
    return workers, spare // workers


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Dask sets its workers' variables in the process that starts them."""
    before = {
        name: os.environ.get(name) for name in (*_POOLS, "PYTHONHASHSEED", "__DASK_PARENT_PID")
    }
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def security_from(folder: str | os.PathLike[str]) -> "Security":
    """Every process shows the one certificate, and trusts no other."""
    from distributed import Security

    certificate, key = (str(Path(folder, name).absolute()) for name in (CERTIFICATE, KEY))
    files = {
        f"tls_{role}_{part}": path
        for role in ("client", "scheduler", "worker")
        for part, path in (("cert", certificate), ("key", key))
    }
    security = Security(require_encryption=True, tls_ca_file=certificate, **files)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise ScaleprepError(
            f"{folder} does not hold a usable {CERTIFICATE} and {KEY} ({error}). Make them with "
            "scaleprep certificates FOLDER."
        ) from None
    return security


def write_certificates(folder: str) -> None:
    """A new key, which only its owner can read, and a certificate for it that lasts a year."""
    from distributed import Security

    try:
        made = Security.temporary()
    except ImportError:
        raise ScaleprepError(
            "Making certificates needs the package cryptography, which is in the extra 'cluster'."
        ) from None
    files = {Path(folder, KEY): made.tls_client_key, Path(folder, CERTIFICATE): made.tls_ca_file}
    if any(path.exists() for path in files):
        raise ScaleprepError(f"{folder} already holds certificates. Choose another folder.")
    try:
        Path(folder).mkdir(0o700, parents=True, exist_ok=True)
        for path, text in files.items():
            path.touch(0o600, exist_ok=False)
            path.write_text(text, encoding="ascii")
    except OSError as error:
        raise ScaleprepError(f"Cannot write {folder}: {error}. Choose another folder.") from None
