"""What surrounds every command: its run record, its progress, and no credentials in its output."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from inspect import BoundArguments
from typing import Any

from scaleprep.cli.shared import RECORDING, RUNNING, app
from scaleprep.errors import ScaleprepError, public_urls
from scaleprep.views.terminal import printable

_ALWAYS_TRACKED = ("run", "apply", "convert")
"""These can be resumed after a kill even if nobody foresaw it."""


def invoke(arguments: Sequence[str]) -> Any:
    """Run the command that the arguments name, and give what it returns."""
    urls = (url for argument in arguments for url in re.findall(r"://.*", argument))
    private = {url: public_urls(url) for url in urls if public_urls(url) != url}
    if private:  # A usage error quotes the arguments, so let it be met without the credentials.
        app.parse_args(list(map(public_urls, arguments)), exit_on_error=False)
    command, bound, _ = app.parse_args(arguments, exit_on_error=False)
    running = bound.arguments.get("running", RUNNING)
    with ExitStack() as stack:
        if private:
            stack.enter_context(redirect_stdout(_Replacing(sys.stdout, private)))
        if running.record is None:
            return _tracked(command, bound, running.resume)
        from scaleprep.engine.record import Run

        run = stack.enter_context(Run(running.record, running.shares, arguments).recorded())
        stack.callback(RECORDING.reset, RECORDING.set(run))
        run.content["exit_code"] = status = _tracked(command, bound, running.resume)
        return status


def _tracked(command: Callable[..., Any], bound: BoundArguments, resume: bool) -> Any:
    output = bound.arguments.get("output") or bound.arguments.get("save")
    if resume and not output:
        raise ScaleprepError("--resume keeps its progress beside the output. Add -o or --save.")
    if not output or not (resume or command.__name__ in _ALWAYS_TRACKED):
        return command(*bound.args, **bound.kwargs)
    from scaleprep.engine.keeping import command_writing

    with command_writing(output, resume):
        return command(*bound.args, **bound.kwargs)


class _Replacing:
    """Commands name their outputs as they were given. URLs in the data must stay as they are."""

    def __init__(self, stream: Any, replacements: dict[str, str]) -> None:
        self._stream, self._replacements = stream, replacements

    def write(self, text: str) -> int:
        for old in sorted(self._replacements, key=len, reverse=True):
            text = text.replace(old, self._replacements[old])
        return int(self._stream.write(text))

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@app.command
def certificates(folder: str, /) -> None:
    """Make a key and a certificate for a cluster's mutual TLS. They last a year.

    Args:
        folder: Where to put tls.key and tls.crt. Whoever has the key can run code on the cluster.
    """
    from scaleprep.engine.connection import write_certificates

    write_certificates(folder)
    print(f"Wrote tls.key and tls.crt to {printable(folder)}")
