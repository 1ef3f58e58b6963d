"""The `eigencurves` command. Whatever is slow to import waits until the arguments are read."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from eigencurves.cli.arguments import parse
from eigencurves.cli.terminal import progress, tell_error

BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Being stopped cleans up as Ctrl-C does.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = parse(argv)
        with progress() as step:
            from eigencurves.cli.commands import COMMANDS

            text = COMMANDS[arguments.command](arguments, step)
        print(text, flush=True)
    except BrokenPipeError:
        # A reader such as `head` has seen enough, and Python would flush again on leaving.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except ValueError as error:
        tell_error(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        tell_error(f"{error.strerror or error}{where}. No results were written.")
    except MemoryError:
        tell_error("There is not enough memory. Close other programs, or keep fewer points.")
    except KeyboardInterrupt:
        tell_error("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        tell_error(f"A fault in eigencurves: {error!r}. Set PYTHONDEVMODE=1 to see where.")
        return 1
    else:
        return 0
    finally:
        signal.signal(signal.SIGTERM, earlier)
    return BAD_INPUT
