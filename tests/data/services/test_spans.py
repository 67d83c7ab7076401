from datetime import datetime
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from dartboard.data.services.spans import DAY, Span, union, without

DAYS = st.integers(0, 120).map(lambda n: datetime(2023, 12, 1) + n * DAY)
SPANS = st.builds(Span, DAYS, DAYS)


def days(spans):
    return {day for span in spans for day in span.days()}


@given(SPANS, st.lists(SPANS, max_size=5))
def test_spans_behave_as_sets_of_days(span, held):
    assert days(union(held)) == days(held)
    assert all(a.end < b.start for a, b in pairwise(union(held)))
    assert days(without(span, held)) == days([span]) - days(held)


@given(SPANS)
def test_months_tile_a_span(span):
    assert [day for month in span.months() for day in month.days()] == span.days()
    assert all(len({day.month for day in month.days()}) == 1 for month in span.months())
