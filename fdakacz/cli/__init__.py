"""The command line. Results go to standard output; progress, remarks and errors to standard error."""

import atexit
import gc
import io
import re
import sys
import warnings
from typing import Any


def remark(text: object) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A mistake ends it with a line of explanation and status 1 (2 for a wrong option)."""
    if arguments is None:
        # The process is ours. Searching the imports' objects for cycles would take a fifth of a small job.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    from fdakacz.cli.commands import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every terminal has β or ×
    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            remark(message)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            app(arguments, prog_name="fdakacz")
        except OSError as error:
            remark(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        except (ValueError, TypeError) as error:
            remark(f"error: {_as_options(str(error))}")
        except MemoryError:
            remark("error: out of memory; use fewer points, or a netCDF, Zarr or .npy file")
    sys.exit(1)


def _as_options(message: str) -> str:
    """Spell the Python keywords in a message as options."""
    message = re.sub(r"^cv is", "--folds is", message)
    message = re.sub(r'`(\w+)="([\w.:,+-]+)"`', r"--\1 \2", message)
    return re.sub(r"`(\w+)=([^`]*)`", lambda match: f"--{match[1]} {match[2]}".rstrip(), message)
