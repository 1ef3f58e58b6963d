"""What the name of a column suggests about its role."""

import re
import unicodedata
from collections.abc import Iterable, Set
from itertools import takewhile

_ID = """id ids subject subj sub patient participant person individual child animal mouse rat plant
    sample specimen curve series name station site sensor meter device unit case pid ptid usubjid
    subjid subjectid patientid sampleid s p boy girl trial run rep replicate chick"""
# A table with one of these down its side has its curves in columns.
_AXIS_ONLY = """time t wavelength wavelengths wavenumber lambda nm frequency freq hz depth distance
    position angle point points argvals"""
_POINT = f"""{_AXIS_ONLY} x times timepoint timestamp datetime date age day days week weeks wk month
    months year years hour hours minute minutes min second seconds sec ms visit wave occasion dose
    cycle step zeit datum tag fecha jour"""
_VALUE = "value values val y measurement response outcome result reading wert valor valeur"

# These repeat as ids do, but each holds many subjects.
GROUP = frozenset(["group", "sex", "gender", "arm", "treatment", "condition", "class", "variable"])
# These only order the visits, where a time would place them.
VISIT = frozenset(["visit", "wave", "occasion"])
ID, AXIS_ONLY, POINT, VALUE = (
    frozenset(each.split()) for each in (_ID, _AXIS_ONLY, _POINT, _VALUE)
)
_AVERAGES = ["mean", "average", "median"]
SUMMARIES = ["total", "totals", "grand total", "subtotal", "sum", *_AVERAGES]
SUMMARIES += ["stdev", "std dev", "standard deviation"]
# Alone, these may be names: Max, or SD for South Dakota.
_STATISTIC = re.compile(
    r"s\.?d|s\.?e(\.?m)?|std|(std\.?|standard) ?err(or)?|n|count|min(imum)?|max(imum)?|range"
    r"|var(iance)?|%?cv ?%?|\d\d%"
)
_TIME_UNITS = {
    "milliseconds": "ms msec millisecond",
    "seconds": "s sec secs second",
    "minutes": "min mins minute",
    "hours": "h hr hrs hour",
    "days": "d day",
    "weeks": "wk wks week",
    "months": "month",
    "years": "yr yrs year",
}

# What pandas, R and readr call a column of row names.
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__|\.\.\.1|index|row\.?names")


def fold(text: str) -> str:
    """Text without regard to letter case, width or a final period."""
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def words(label: str) -> list[str]:
    """The words in a label such as `patientID` or `Age (years)`, but for a unit in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*", " ", label)
    return re.findall(r"[^\W_]+", fold(spaced))


def suggests(label: str, vocabulary: Set[str]) -> bool:
    """Whether a word of `label` is in `vocabulary`; single letters count only on their own."""
    found = words(label)
    return any(word in vocabulary and (len(word) > 1 or len(found) == 1) for word in found)


def count_statistics(labels: Iterable[str | None]) -> int:
    """How long a run such as `Mean`, `SD`, `n` the labels begin with; 0 without the average."""
    folded = (fold(label or "").removesuffix(":") for label in labels)
    if next(folded, "") not in _AVERAGES:
        return 0
    run = takewhile(lambda label: label in SUMMARIES or _STATISTIC.fullmatch(label), folded)
    return 1 + len(list(run))


def time_unit(label: str) -> str | None:
    """The one unit of time that a label such as `hrs` or `Age (years)` names."""
    found = set(re.findall(r"[^\W_]+", fold(label)))
    units = [unit for unit, names in _TIME_UNITS.items() if found & {unit, *names.split()}]
    return units[0] if len(units) == 1 else None


def is_plain_name(label: str) -> bool:
    """Whether a label has no digit, and so is not one of a series such as t1, t2."""
    return re.search(r"\d", label) is None


def is_index(label: str) -> bool:
    return _INDEX.fullmatch(label.lower()) is not None
