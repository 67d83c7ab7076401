import csv
import io
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dartboard.spreadsheets import csv_bytes


def cells(frame):
    return list(csv.reader(io.StringIO(csv_bytes(frame).decode("utf-8-sig"), newline="")))


def test_korean_text_follows_a_byte_order_mark():
    assert csv_bytes(pl.DataFrame({"제목": ["유상증자결정"]})) == "\ufeff제목\n유상증자결정\n".encode()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("title", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1+1", "-1\n+A1"])
def test_formulas_stay_text_in_cells_and_headers(title, dtype):
    assert cells(pl.DataFrame({title: pl.Series([title], dtype=dtype)})) == [["'" + title]] * 2


def test_numbers_times_and_plain_text_are_untouched():
    frame = pl.DataFrame(
        {
            "x": [-0.5],
            "n": [-3],
            "label": ["-1"],
            "title": ["a=b"],
            "time": [datetime(2024, 1, 2)],
            "no": [None],
        }
    )
    assert cells(frame)[1] == ["-0.5", "-3", "-1", "a=b", "2024-01-02 00:00:00", ""]


@given(st.text(st.sampled_from('=+-@ ,"\n\r1가a'), min_size=1))
def test_any_text_survives_but_for_the_apostrophe(text):
    assert cells(pl.DataFrame({"a": [text], "b": [1]}))[1] in ([text, "1"], ["'" + text, "1"])
