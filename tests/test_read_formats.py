"""Text as people save it, workbooks, Parquet, batches and limits."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from eigencurves.inputs.files import (
    parquet,
    read_batches,
    read_curves,
    read_file,
    reading,
    text,
    workbook,
)
from eigencurves.inputs.files.numbers import NumberStyle

CLEAN = "id,0,0.5,2\n007,1234.5,-2.25,3\nJosé Müller,4,,6.125\n"
VALUES = [[1234.5, -2.25, 3], [4, np.nan, 6.125]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def save(folder, content, name="curves.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def save_workbook(folder, **sheets):
    path = folder / "curves.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 1):
                for place, cell in enumerate(row, 1):
                    if isinstance(cell, str) and cell.startswith("#"):
                        sheet.write_formula(number, place, "=1/0", None, cell)
                    else:
                        sheet.write(number, place, cell)
    return path


def many_rows(n, changes=None):
    rows = [f"s{k},{'ab'[k % 2]},{k}.5,{-k},0.25" for k in range(n)]
    for row, line in (changes or {}).items():
        rows[row - 2] = line
    return "\n".join(["id,group,1,2,3", *rows])


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "cp1252", "utf-16")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,,\n")),
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", "|", " , ")),
        *(CLEAN.replace(",,", f",{gap},") for gap in ("NA", "n/a", "#N/A", " ", ".", "NaN")),
        GERMAN,
        GERMAN.replace("1234", "1.234"),
        GERMAN.replace("1234", "1\xa0234").encode("cp1252"),
        "sep=;\n" + GERMAN,
        CLEAN.replace("1234.5", '"1,234.5"').replace("-", "−"),
        CLEAN.replace("é", "e\u0301"),
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    curves = read_curves(save(tmp_path, content))
    assert list(curves.ids) == ["007", "José Müller"]
    assert_array_equal(curves.form.points, [0, 0.5, 2])
    assert_array_equal(curves.form.values, VALUES)


@pytest.mark.parametrize("name", ["Иванов", "山田", "Łukasz", "👩‍🔬 ℃", "Ã", "São João"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ids_in_any_script(tmp_path, name, encoding):
    content = many_rows(5000, {5001: f"{name},a,1,2,3"}).encode(encoding)
    assert read_curves(save(tmp_path, content)).ids[-1] == name


def test_other_code_pages_are_named(tmp_path):
    path = save(tmp_path, "id,1,2\nИванов,1,2".encode("cp1251"))
    assert read_curves(path, encoding="cp1251").ids[0] == "Иванов"
    with pytest.raises(ValueError, match="--encoding"):
        read_curves(path, encoding="utf-8")


@given(st.floats(-1e12, 1e12), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_numbers_in_any_style(number, marks):
    cell = f"{number:,.3f}".translate(str.maketrans(".,", marks))
    assert NumberStyle(*marks).parse_all(pl.Series([cell]))[0] == float(f"{number:.3f}")


def test_a_mark_that_may_part_thousands_is_asked_about(tmp_path):
    path = save(tmp_path, "id\t1\t2\na\t1,234\t987\n")
    with pytest.raises(ValueError, match=r"'1,234'.*--decimal"):
        read_curves(path)
    assert read_curves(path, decimal=",").form.values[0, 0] == 1.234
    assert read_curves(path, decimal=".").form.values[0, 0] == 1234


@pytest.mark.parametrize("cell", ["<0.5", "12 kg", "inf", "1.2.3", "1_0", "#DIV/0!", "10²"])
def test_a_cell_that_is_no_number_is_located(tmp_path, cell):
    with pytest.raises(ValueError, match="Row 4, column '2'") as error:
        read_curves(save(tmp_path, f"id,1,2\na,1,2\n\nb,3,{cell}\n"))
    assert repr(cell) in str(error.value)


def test_an_open_quote_does_not_swallow_rows(tmp_path):
    with pytest.raises(ValueError, match="Row 2 opens a quotation mark"):
        read_curves(save(tmp_path, 'id,1,2,note\na,1,2,"odd\nb,3,4,x\nc,5,6,y\n'))


def test_a_workbook_keeps_every_digit_and_finds_its_sheet(tmp_path):
    days = [dt.date(1970, 1, 2), dt.date(1970, 1, 5)]
    rows = [["Title"], [], ["id", *days], ["007", 1 / 3, 1.25e-12], [8, "2,5", "#N/A"]]
    curves = read_curves(save_workbook(tmp_path, Notes=[["Read me"]], Data=rows))
    assert list(curves.ids) == ["007", "8"]
    assert_array_equal(curves.form.points, [1, 4])
    assert_array_equal(curves.form.values, [[1 / 3, 1.25e-12], [2.5, np.nan]])


@pytest.mark.parametrize("cell", ["#DIV/0!", True, dt.date(2024, 3, 1)])
def test_a_workbook_cell_that_is_no_number_is_located(tmp_path, cell):
    with pytest.raises(ValueError, match=f"Row 4, column '2': '{cell}'"):
        read_curves(save_workbook(tmp_path, Data=[["id", 1, 2], ["a", 5, 6], ["b", 7, cell]]))


def test_the_decimal_mark_leaves_true_numbers_alone(tmp_path):
    path = save_workbook(tmp_path, Data=[["id", 1, 2], ["a", 1.234, "1.234"]])
    assert_array_equal(read_curves(path, decimal=",").form.values, [[1.234, 1234]])


def test_several_sheets_of_curves_need_a_choice(tmp_path):
    header = ["id", dt.time(8, 30), dt.time(9)]
    path = save_workbook(tmp_path, Hip=[header, ["a", 5, 6]], Knee=[header, ["b", 5, 6]])
    with pytest.raises(ValueError, match=r"--sheet.*'Hip', 'Knee'"):
        read_curves(path)
    assert read_curves(path, sheet="knee").ids == read_curves(path, sheet=2).ids == ["b"]
    assert_array_equal(read_curves(path, sheet=1).form.points, [8.5, 9])


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_writes(tmp_path, writer, index):
    path = tmp_path / f"curves.{writer[3:]}"
    values = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    getattr(pd.DataFrame(values, list("abcd"), ["0", "1", "2"]), writer)(path, index=index)
    curves = read_curves(path)
    assert list(curves.ids) == (list("abcd") if index else [1, 2, 3, 4])
    assert_allclose(curves.form.values, values, rtol=1e-6)
    when = pd.to_datetime([0, 36, 0, 36], unit="h", utc=True).tz_convert("Asia/Tokyo")
    long = pd.DataFrame({"id": [7, 7, 9, 9], "when": when, "y": values[:, 0]})
    getattr(long, writer)(path, index=index)
    curves = read_curves(path)
    assert (list(curves.ids), curves.dated, curves.covariates) == (["7", "9"], True, {})
    assert_array_equal(curves.form.points, [0, 1.5])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_batches_add_up_to_the_whole(tmp_path, monkeypatch, kind):
    odd = {5000: '"two\nlines",a,1,NA,3', 5500: "Total,,1,2,3"}
    path = save(tmp_path, many_rows(6000, odd))
    if kind == "parquet":
        pl.read_csv(path, null_values="NA").write_parquet(path := tmp_path / "curves.parquet")
    whole = read_file(path)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 5000)
    batches = list(read_batches(path))
    parts = [batch.curves for batch in batches]
    assert len(parts) > 4
    assert_array_equal(np.concatenate([part.ids for part in parts]), whole.curves.ids)
    assert_array_equal(np.vstack([part.form.values for part in parts]), whole.curves.form.values)
    assert batches[-1].describe(5999, 3 * 5999 - 1) == whole.description
    assert "row 5500" in whole.description


def test_an_error_in_a_late_batch_has_its_row_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1)
    path = save(tmp_path, many_rows(6000, {4500: "", 5900: "s,a,1,oops,3"}))
    with pytest.raises(ValueError, match="Row 5900, column '2': 'oops'"):
        list(read_batches(path))


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(ValueError, match=r"limit.*read_batches"):
        read_curves(save(tmp_path, CLEAN))
    with pytest.raises(ValueError, match=r"limit.*CSV"):
        read_curves(save_workbook(tmp_path, Data=[[1]]))
    with pytest.raises(ValueError, match="limit is 200,000"):
        read_curves(save(tmp_path, "1," * 200_001))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.xls"])
@pytest.mark.parametrize(
    "content", [b"", b"\n\n", b"hello", np.random.default_rng(0).bytes(5000)], ids=range(4)
)
def test_what_is_no_table_is_refused_briefly(tmp_path, name, content):
    with pytest.raises(ValueError, match=r"^.{10,250}$"):
        read_curves(save(tmp_path, content, name))


def test_a_cell_merged_down_belongs_to_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        merged = {"A1:A2": "id", "B1:B2": "arm", "B3:B5": "treated", "B6:B7": "control"}
        for cells, label in merged.items():
            sheet.merge_range(cells, label)
        sheet.write_column("A3", list("abcde"))
        for row, cells in enumerate([[1, 2, 3], ["cm"] * 3, *[[5.5, 3.5, 4.5]] * 5]):
            sheet.write_row(row, 2, cells)
    arms = read_curves(tmp_path / "merged.xlsx").covariates["arm"]
    assert list(arms) == ["treated"] * 3 + ["control"] * 2
