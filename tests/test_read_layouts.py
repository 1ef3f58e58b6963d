"""Recognising layouts, headers and the roles of columns. In the tables here, / parts the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigencurves.inputs.files import ReadOptions, read_curves, read_file


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        path = tmp_path / "curves.csv"
        path.write_text(table.replace(" / ", "\n"), encoding="utf-8")
        reading = read_file(path, ReadOptions(**options))
        assert repr(read_curves(path, **reading.keywords)) == repr(reading.curves)
        return reading

    return read


@pytest.mark.parametrize(
    ("header", "points"),
    [
        ("12,0.5,-3", [12, 0.5, -3]),
        ("t0,T6,t12", [0, 6, 12]),
        ("age_1,age_1.5,Age 12", [1, 1.5, 12]),
        ("week-1,week-2,week-4", [1, 2, 4]),
        ("t-2,t-1,t0", [-2, -1, 0]),
        ("X.3,X0,X0.5", [-3, 0, 0.5]),
        ("cd4_0,cd4_6,cd4_12", [0, 6, 12]),
        ("900 nm,902nm,904 NM", [900, 902, 904]),
        ("4000 cm-1,3998 cm-1,3990 cm-1", [4000, 3998, 3990]),
        ("1 day,2 days,7 days", [1, 2, 7]),
        ("30 min,1 h,2 hours", [30, 60, 120]),
        ("0%,50%,100%", [0, 50, 100]),
        ("Jan,FEB,September", [1, 2, 9]),
        ("Nov,Dec,Jan", [11, 12, 13]),
        ("08:30,9:00:36,2:15 pm", [8.5, 9.01, 14.25]),
        ("12am,6 AM,3pm", [0, 6, 15]),
        ("1970Q1,1970-Q2,Q1 1971", [0, 90, 365]),
        ("23:00,23:30,00:00", [23, 23.5, 24]),
        ("1-Jan,Jan 2,1 Mar", [1, 2, 60]),
        ("1970-01-02,1970-01-03 12:00,1970-02-01T01:00+01:00", [1, 2.5, 31]),
        ("1/2/1970,1/13/1970,2/1/70", [1, 12, 31]),
        ('2 Jan 1970,"January 13th, 1970",01-Feb-70', [1, 12, 31]),
        ("Jan-70,Feb-70,1970-03", [0, 31, 59]),
        ("X1970.01.02,X1970.01.13,X1970.02.01", [1, 12, 31]),
        ("19700102,19700113,19700201", [1, 12, 31]),
        ("196912,197001,197002", [-31, 0, 31]),
        ("1969-W52,1970-W01,1970W2", [-10, -3, 4]),
        ("22:00-23:00,23:00 - 00:00,00:00-01:00", [22, 23, 24]),
        ("2010-11,2011/12,2012-2013", [2010, 2011, 2012]),
        ("1 day,1 week,2 weeks", [1, 7, 14]),
        ("0,30,100", [0, 30, 100]),
    ],
)
def test_headers_give_the_points(read, header, points):
    curves = read(f"id,{header} / a,5,3,4 / b,7,9,8").curves
    assert_allclose(curves.form.column_points, points)
    assert curves.dated == ("70" in header)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("id,1,2,4 / a,5,3,4 / b,7,9,8", {}),
        ("id,1,2,4 / a,5,3,4 / id,1,2,4 / b,7,9,8", {}),
        (",1,2,4 / a,5,3,4 / b,7,9,8", {}),
        (",name,1,2,4 / 0,a,5,3,4 / 1,b,7,9,8", {}),
        ("4,2,1,Subject / 4,3,5,a / 8,9,7,b", {}),
        ('"X1" "X2" "X4" / "a" 5 3 4 / "b" 7 9 8', {}),
        ("  id   1  2  4 /    a   5  3  4 /    b   7  9  8", {}),
        ("Heights, 2024 / Source:,lab /  / ,,,, / ,id,1,2,4 / ,a,5,3,4 /  / ,b,7,9,8", {}),
        (",Week,Week,Week / id,1,2,4 / ,cm,cm,cm / a,5,3,4 / b,7,9,8 / Mean,6,6,6", {}),
        ("id,1,2,4 / a,5,3,4, / b,7,9,8,, / Source: our own survey", {}),
        ("id,hip1,hip2,hip4,knee1,knee2 / a,5,3,4,0,0 / b,7,9,8,0,0", {"value": "hip"}),
        ("time,a,b / 1,5,7 / 2,3,9 / 4,4,8", {}),
        (",a,b,Mean / 1,5,7,6 / 2,3,9,6 / 4,4,8,6", {}),
        (",depth,a,b / 0,1,5,7 / 1,2,3,9 / 2,4,4,8", {}),
        ("Month,a,b / Jan,5,7 / Feb,3,9 / Apr,4,8", {}),
        ("a,z,b / 5,1,7 / 3,2,9 / 4,4,8", {"curves_in_columns": True, "point": "Z"}),
        ("id,time,value / a,1,5 / a,2,3 / a,4,4 / b,1,7 / b,2,9 / b,4,8 / Total,,36", {}),
        ("cd4,Week,who / 5,1,a / 7,1,b / 3,2,a / 9,2,b / 4,4,a / 8,4,b", {}),
        ("k,l,m / a,1,5 / a,2,3 / a,4,4 / b,1,7 / b,2,9 / b,4,8", {}),
        ("id,visit,y / a,V1,5 / a,V2,3 / a,V4,4 / b,V1,7 / b,V2,9 / b,V4,8", {}),
        (
            ",id,visit,day,hb / 1,a,1,1,5 / 2,a,2,2,3 / 3,a,3,4,4 / 4,b,1,1,7 "
            "/ 5,b,2,2,9 / 6,b,3,4,8",
            {},
        ),
        ("id,t,x1,x2 / a,1,0,5 / a,2,1,3 / a,4,0,4 / b,1,1,7 / b,2,0,9 / b,4,1,8", {"value": "x2"}),
        ("a,1,5 / a,2,3 / a,4,4 / b,1,7 / b,2,9 / b,4,8", {"header_row": 0, "layout": "long"}),
    ],
)
def test_layouts_give_the_same_curves(read, table, options):
    curves = read(table, **options).curves
    assert list(curves.ids) == ["a", "b"]
    assert_array_equal(curves.form.points, [1, 2, 4])
    assert_array_equal(curves.form.rows(slice(None)), [[5, 3, 4], [7, 9, 8]])
    assert not curves.covariates


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("5.1,3.2,4.3 / 7.4,9.5,8.6 / 1.5,2.5,0.5", "--header-row"),
        ("boy1,81,84,96 / boy2,76,80,93 / boy3,79,86,99", "--header-row"),
        ("a,1,5 / a,2,3 / b,1,7", "--header-row"),
        ("day,1,2,3 / 1,5,3,4 / 2,7,9,8", "--curves-in-columns"),
        ("id,time,cd4,cd8 / a,1,5,6 / a,2,3,7", "--value .* 'cd4', 'cd8'"),
        ("id,age,day,y / a,1,5,6 / a,2,7,7", "--point .* 'age', 'day'"),
        ("group,day,y / a,1,5 / a,2,7", "--id"),
        ("id,lat,lon / a,1.5,5 / b,2.5,7", "--point"),
        ("id,hip1,hip2,knee1,knee2 / a,1,2,3,4", "several series.*--value"),
        ("id,6 mo,1 yr,2 yr,3 yr / a,1,2,3,4", "'6 mo' is not a point"),
        ("id,1,two,3,4 / a,1,2,3,4", "'two' is not a point"),
        ("id,1,2, / a,1,2,3 / b,4,5,6", "Column 4 holds numbers"),
        ("id,1,2 / a,1,2 / b,4,5,6", "Row 3 has more cells"),
        ("id,1,2 / a,1,2 / ,4,5", "Row 3, column 'id'"),
        ("id,t,y / a,1,2 / a,2,3 / a,,5", "Row 4, column 't'"),
        ("id,date,y / a,2024-01-30,1 / a,2024-01-31,1 / a,2024-02-30,2", "Row 4, .*'2024-02-30'"),
        ("id,date,y / a,01/02/2024,1 / a,03/02/2024,2", "'01/02/2024'.*--day-first"),
        ("id,date,y / a,13/02/2024,1 / a,02/14/2024,2", "mix two orders"),
        ("id,t,joint,y / a,1,hip,1 / a,1,knee,2 / a,2,hip,3 / a,2,knee,4", "'joint'.*--id"),
        ("id,1,2", "no rows"),
        ("id,1,2 / a,NA,", "no measurement"),
    ],
)
def test_what_is_unclear_is_refused_with_the_remedy(read, table, message):
    with pytest.raises(ValueError, match=message):
        read(table)


def test_options_settle_what_is_unclear(read):
    dates = "id,date,y / a,01/02/1970,1 / a,03/02/1970,2"
    assert_array_equal(read(dates, day_first=True).curves.form.points, [31, 33])
    assert_array_equal(read(dates, day_first=False).curves.form.points, [1, 60])
    joints = "id,t,joint,y / a,1,hip,1 / a,1,knee,2 / a,2,hip,3 / a,2,knee,4"
    assert list(read(joints, id=["id", "joint"]).curves.ids) == ["a hip", "a knee"]
    bare = read("5.1,3.2 / 7.4,9.5", header_row=0, layout="wide").curves
    assert_array_equal(bare.form.values, [[5.1, 3.2], [7.4, 9.5]])


def test_columns_beside_a_wide_table_are_carried_and_described(read):
    reading = read(
        "id,octane,lab,900 nm,902 nm,zip / 007,85.3,East,1,2,01 / "
        "7,NA,EAST ,3,,02 / 7.0,1,East,3,4,02"
    )
    assert list(reading.curves.ids) == ["007", "7", "7.0"]
    assert_array_equal(reading.curves.covariates["octane"], [85.3, np.nan, 1])
    assert list(reading.curves.covariates["lab"]) == ["East"] * 3
    assert list(reading.curves.covariates["zip"]) == ["01", "02", "02"]
    assert (reading.unit, reading.labels) == ("nm", ("900 nm", "902 nm"))
    assert reading.description == (
        "Read a wide table, one curve a row: 3 curves at 2 points from 900 nm to 902 nm, with "
        "1 gap. Took ids from 'id'. Carried 'octane', 'lab', 'zip' beside the curves."
    )


def test_a_long_table_carries_what_is_constant_in_a_subject(read):
    table = "id,age,gene,week,y,note / NA,30,Aa,1,2,x / NA,30,,2,3,y / b,41,AA,1,NA,z"
    reading = read(table)
    assert list(reading.curves.ids) == ["NA", "b"]
    carried = {name: list(column) for name, column in reading.curves.covariates.items()}
    assert carried == {"age": [30, 41], "gene": ["Aa", "AA"]}
    assert "Left out 'note'" in reading.description
    with pytest.raises(ValueError, match="'note' must have one value a subject"):
        read(table, covariates="note")


def test_a_column_named_twice_is_carried_once(read):
    table = "id,arm,week,y / a,x,1,2 / a,x,2,3 / b,z,1,4"
    assert list(read(table, covariates=["arm", "Arm"]).curves.covariates) == ["arm"]


def test_duplicate_rows_are_left_out_and_reported(read):
    reading = read("id,time,value" + " / a,0,1 / a,1,2 / b,0,3 / b,1,5" * 2)
    assert (reading.curves.n_observations, reading.curves.form.n_duplicates) == (4, 4)
    assert "Left out 4 duplicate rows" in reading.description


def test_a_group_called_average_is_no_total(read):
    curves = read("level,id,1,2 / average,a,1,2 / high,b,3,4 / Average,,2,3").curves
    assert list(curves.covariates["level"]) == ["average", "high"]


def test_reference_data_reads_as_pandas_reads_it(data_folder):
    tables = {path: pd.read_csv(path, index_col=0) for path in data_folder.glob("*.csv")}
    wide = {path: table for path, table in tables.items() if table.shape[1] > 10}
    assert len(wide) >= 13
    for path, table in wide.items():
        curves = read_curves(path)
        is_point = pd.to_numeric(table.columns, errors="coerce").notna()
        assert list(curves.ids) == list(table.index.astype(str))
        assert list(curves.covariates) == list(table.columns[~is_point])
        assert_allclose(curves.form.column_points, table.columns[is_point].astype(float))
        assert_allclose(curves.form.values, table.loc[:, is_point])
    cd4 = read_curves(data_folder / "cd4.csv")
    assert (len(cd4), cd4.n_observations) == (366, 1888)


@pytest.mark.parametrize("options", [{}, {"layout": "wide"}])
@pytest.mark.parametrize(
    ("table", "points"),
    [
        ("0,1,2,id / 0,2,3,a / -1,0,2,b / 1,1,1,c", [0, 1, 2]),
        ("0,1,id / " + " / ".join(f"{k % 3},{k % 4 + 1},{k}" for k in range(20)), [0, 1]),
        ("0,1,2 / 0,2,3 / -1,0,2 / 1,1,1", [0, 1, 2]),
        ("0,1,3 / 0.25,1.75,3.12 / -0.31,0.52,2.44 / 0.77,1.11,3.61", [0, 1, 3]),
    ],
)
def test_points_that_lie_among_the_values_are_still_a_header(read, table, points, options):
    curves = read(table, **options).curves
    assert_array_equal(curves.form.column_points, points)
    assert len(curves) == table.count(" / ")


@pytest.mark.parametrize("groups", [("treatment",) * 3, ("group a", "group b", "group b")])
def test_a_cell_that_sounds_like_a_name_makes_no_header(read, groups):
    with pytest.raises(ValueError, match="looks like measurements"):
        read("1.2,2.4,3.1,{} / 1.1,2.2,3.5,{} / 1.4,2.6,3.2,{}".format(*groups))


@pytest.mark.parametrize(
    ("header", "ids", "labels", "points"),
    [
        ("Seed,age,height", ["301", "305"], [3, 5, 10], [3, 5, 10]),
        ("year,month,rain", ["2001", "2002"], [1, 2, 3], [1, 2, 3]),
        ("date,time,load", ["2024-01-01", "2024-01-02"], ["00:30", "01:00", "02:00"], [0.5, 1, 2]),
        ("id,variable,value", ["a", "b"], ["t0", "t2", "t12"], [0, 2, 12]),
        ("id,name,value", ["a", "b"], ["Jan", "Feb", "Mar"], [1, 2, 3]),
    ],
)
def test_long_tables_whose_names_do_not_give_the_roles(read, header, ids, labels, points):
    values = np.array([[5.5, 3.25, 4], [7, 9.5, 8]])
    rows = [f"{ids[i]},{labels[j]},{value}" for (i, j), value in np.ndenumerate(values)]
    curves = read(" / ".join([header, *rows])).curves
    assert list(curves.ids) == ids
    assert_array_equal(curves.form.points, points)
    assert_array_equal(curves.form.values, values)


def test_the_axis_may_follow_its_curves(read):
    curves = read("a,b,time / 5.5,7,1 / 3,9,2 / 4,8,4").curves
    assert_array_equal(curves.form.points, [1, 2, 4])
    assert_array_equal(curves.form.values, [[5.5, 3, 4], [7, 9, 8]])


@pytest.mark.parametrize(
    ("codes", "points"),
    [
        ("0800,0830,0900,0930,1000,1030", [8, 8.5, 9, 9.5, 10, 10.5]),
        ("400,500,600,700,800,900", [400, 500, 600, 700, 800, 900]),
        ("0,10,20,50,100,200", [0, 10, 20, 50, 100, 200]),
    ],
)
def test_clock_times_without_a_colon(read, codes, points):
    wide = f"id,{codes} / a,5,3,4,1,2,6 / b,7,9,8,2,1,4"
    rows = (f"{name},{code},1.5" for name in "ab" for code in codes.split(","))
    for table in (wide, " / ".join(["id,time,value", *rows])):
        assert_allclose(np.unique(read(table).curves.form.points), points)


@pytest.mark.parametrize(
    "table",
    [
        "id,1,2,3 / SD,5,3,4 / Max,7,9,8 / Mean,6,6,6 / S.D.,1,4,3 / Median,6,6,6 / n,2,2,2",
        "time,SD,Max,Mean,SEM,n / 1,5,7,6,1,2 / 2,3,9,6,3,2 / 3,4,8,6,2,2",
    ],
)
def test_statistics_after_a_mean_are_no_curves(read, table):
    reading = read(table)
    assert list(reading.curves.ids) == ["SD", "Max"]
    assert "Left out" in reading.description


def test_likely_typing_errors_are_mentioned(read):
    assert "'2', '2.0' share points" in read("id,1,2,2.0,4 / a,5,3,4,1 / b,7,9,8,2").description
    long = read("id,time,value / a,1,5 / a,2,3 / b,1,7 / b,2,9 / B,3,8")
    assert "'b', 'B' differ only in letter case" in long.description
