"""The commands' flags."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from eigencurves import __version__

_FILE = "a .csv, .tsv, .txt, .xlsx or .parquet file"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> Namespace:
    """The arguments. Flags that were left out are None, so that the library's defaults hold."""
    parser = _Parser(
        prog="eigencurves",
        description="Find the main ways in which curves differ, by smoothed functional principal "
        "component analysis.",
        epilog="Start with `eigencurves demo`, then `eigencurves fit YOUR_FILE`.",
    )
    parser.add_argument("--version", action="version", version=f"eigencurves {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, purpose: str, out: str) -> ArgumentParser:
        one = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        one.add_argument(
            "--out", type=_path, metavar="DIR", help=f"the folder of results (default: {out})"
        )
        one.add_argument("--json", action="store_true", help="print only a summary, as JSON")
        return one

    demo = command("demo", "Analyse the El Niño data that comes along.", "eigencurves-demo")
    _model_flags(demo)

    fit = command("fit", "Analyse the curves in a file, and write a report.", "eigencurves-NAME")
    fit.add_argument("file", type=_path, metavar="FILE", help=_FILE)
    fit.add_argument("--group", metavar="COLUMN", help="compare the groups in this column")
    _model_flags(fit)
    _reading_flags(fit)

    apply = command("apply", "Score new curves with a saved model.", "eigencurves-NAME-scores")
    apply.add_argument("model", type=_path, metavar="MODEL", help="a model.npz, or its folder")
    apply.add_argument("file", type=_path, metavar="FILE", help=_FILE)
    _reading_flags(apply)

    theory = command("theory", "Check the method's theorems by simulation.", "eigencurves-theory")
    theory.add_argument("--quick", action="store_true", help="fewer draws, with wider tolerances")

    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.error("Give a command: demo, fit, apply or theory")
    return arguments


def _model_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the analysis (chosen from the data unless given)").add_argument
    add(
        "--components",
        dest="n_components",
        type=_count_or_share,
        metavar="K",
        help="how many components, or the share of the variance to keep, such as 0.95 or 95%%",
    )
    add(
        "--alpha",
        type=_number_or("auto", "each"),
        metavar="A",
        help="the smoothing: a number (0 for none), auto, or each for one amount a component",
    )
    add("--period", type=float, metavar="P", help="the length of a cycle; in days for dates")
    add(
        "--penalty",
        type=_number_or("harmonic"),
        metavar="D",
        help="the derivative that counts as roughness: 1 to 4 (default: 2), or harmonic",
    )
    add("--noise", type=_number_or("auto"), metavar="V", help="the variance of the noise")
    add("--domain", nargs=2, metavar=("START", "STOP"), help="the interval that the curves cover")
    add(
        "--robust",
        action="store_const",
        const=True,
        help="discount curves that are unlike the bulk of the others",
    )


def _reading_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the file (recognised unless given)").add_argument
    add("--layout", choices=("wide", "long"), help="one curve a row, or one measurement a row")
    add("--curves-in-columns", action="store_true", help="each column is a curve")
    add("--id", action="append", metavar="COLUMN", help="names the curves; may be repeated")
    add("--point", metavar="COLUMN", help="holds the times or positions")
    add("--value", metavar="COLUMN", help="holds the measurements; or what their headers share")
    add(
        "--covariates",
        action="append",
        metavar="COLUMN",
        help="carry this column to the scores; may be repeated",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook, by name or number")
    add("--header-row", type=int, metavar="N", help="the header's row, from 1; 0 if there is none")
    add("--separator", metavar="CHAR", help="what separates the cells; also tab or space")
    add("--decimal", metavar="MARK", help="the decimal mark, a point or a comma")
    add("--day-first", action="store_const", const=True, help="01/02/2024 is 1 February")
    add(
        "--month-first",
        dest="day_first",
        action="store_const",
        const=False,
        help="01/02/2024 is January 2",
    )
    add("--encoding", metavar="NAME", help="for text that is not UTF-8, UTF-16 or Windows-1252")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _count_or_share(text: str) -> Any:
    percent = text.removesuffix("%")
    if percent != text and percent.replace(".", "", 1).isdecimal():
        return float(f"{percent}e-2")
    return _number_or("auto")(text)


def _number_or(*words: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        if text.lower() in words:
            return text.lower()
        try:
            return int(text) if text.isdecimal() else float(text)
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not a number, or {' or '.join(words)}") from None

    return convert
