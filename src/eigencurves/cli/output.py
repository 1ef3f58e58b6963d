"""A folder of results that appear whole or not at all, and replace only our own."""

import hashlib
import json
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# Which command wrote each file, and its checksum, so that a file edited since counts as the user's.
LEDGER = ".eigencurves.json"


@contextmanager
def results_folder(
    out: Path, command: str, names: Sequence[str] = (), inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """An empty folder, whose files move to `out` if the block ends without an error.

    The `names` that will be written are checked first, so that a refusal comes before the work.
    """
    out = out.resolve()
    nearest = next(folder for folder in (out, *out.parents) if folder.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file, but the results need a folder. Give another --out.")
    _check_replaceable(out, command, names, inputs)
    try:
        # On the disk of the results, where a rename cannot fail for lack of space.
        scratch = tempfile.TemporaryDirectory(prefix=".eigencurves-", dir=nearest)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(out)) from None
    with scratch:
        staged = Path(scratch.name)
        yield staged
        written = {file.name: _entry(file, command) for file in staged.iterdir()}
        _check_replaceable(out, command, list(written), inputs)
        (staged / LEDGER).write_text(json.dumps(_ledger(out) | written, indent=1), "utf-8")
        with _uninterrupted():
            out.mkdir(parents=True, exist_ok=True)
            for name in [*written, LEDGER]:
                (staged / name).replace(out / name)


def _check_replaceable(
    out: Path, command: str, names: Sequence[str], inputs: Sequence[Path]
) -> None:
    ledger = _ledger(out)
    for file in (out / name for name in names):
        if not (file.exists() or file.is_symlink()):
            continue
        if file.exists() and any(each.exists() and file.samefile(each) for each in inputs):
            raise ValueError(f"The results would overwrite the input {file}. Give another --out.")
        is_regular = file.is_file() and not file.is_symlink()
        if not is_regular or ledger.get(file.name) != _entry(file, command):
            raise ValueError(
                f"{file} was not written by `eigencurves {command}`, or has changed since, so it "
                "will not be overwritten. Move it, or give another --out."
            )


def _entry(file: Path, command: str) -> dict[str, str]:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            digest.update(block)
    return {"command": command, "sha256": digest.hexdigest()}


def _ledger(out: Path) -> dict[str, dict[str, str]]:
    try:
        return dict(json.loads((out / LEDGER).read_text("utf-8")))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise ValueError(f"{out / LEDGER} is damaged. Delete it, or give another --out.") from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the instant in which old and new files are mixed."""
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, signal.SIG_IGN) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
