"""Short answers, matched without their punctuation but with their numbers intact."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.harness import episode

from seatrial.grading.normalized import matches


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("42", "FINAL ANSWER: 42!"),
        ("42", "**FINAL ANSWER:** (42)"),
        ("42", "`42`"),
        ("42", "\u201c42\u201d"),
        ("3.14", "3.14."),
        ("0.5", ".5"),
        ("20", "20%"),
        ("1000", "1e3"),
        ("1234", "I added them.\nFINAL ANSWER: $1,234.00"),
        ("1,234", "1234"),
        ("-5", "-$5"),
        ("-5 C", "\u22125 \u00b0C"),
        ("1.5 kg", "1.50kg."),
        ("A-1", "a1"),
        ("sea gull", "Seagull."),
        ("Paris France", "Paris, France"),
        ("caf\u00e9", "CAFE\u0301"),
        ("b, 2.0; St. Ives", "B;2,st ives."),
        ("100, 200", "100,200"),
        ("3-4", "3 \u2013 4"),
        ("?", "?"),
    ],
)
def test_the_same_answer_matches_however_it_is_written(expected, answer):
    assert matches(answer, expected)


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("1.5 kg", "15 kg"),
        ("-5 C", "5 C"),
        ("5 C", "\u22125 C"),
        ("15", "1,5"),
        ("15", "1 5"),
        ("12 cups", "1/2 cups"),
        ("1/2", "1-2"),
        ("1:30 pm", "130 pm"),
        ("v1.10", "v1.1"),
        ("1.2.30", "1.2.3"),
        ("5", "<5"),
        ("52", "5\u00b2"),
        ("$5", "\u20ac5"),
        ("$5", "5%"),
        ("C", "C++"),
        ("C#", "C"),
        ("9007199254740993", "9007199254740992"),
        ("17", "17 apples"),
        ("a, b", "b, a"),
        ("a, b", "a, b, c"),
        ("1, 0", "1,000"),
        ("?", ""),
    ],
)
def test_another_answer_does_not(expected, answer):
    assert not matches(answer, expected)


NUMBERS = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places), st.integers(-(10**7), 10**7), st.integers(0, 3)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    NUMBERS,
    st.sampled_from([1, -1, 10, 100, Decimal("0.1")]),
    st.sampled_from(["{}", "{} kg", "about {} C", "x, {} m"]),
    st.sampled_from(["{}", "{}!", "{}.", "({})", "**{}**", '"{}"', "Final answer: {}"]),
    st.sampled_from(["f", ",f"]),
)
def test_numbers_match_exactly_when_their_values_are_equal(number, factor, phrase, dressing, style):
    answer = dressing.format(phrase.format(format(number * factor, style)))
    assert matches(answer, phrase.format(f"{number:f}")) == (number * factor == number)


@pytest.mark.parametrize(("answer", "expected", "holds"), [("15 kg", "1.5 kg", False), ("42!", "42", True)])
def test_only_a_gaia_check_has_gaias_quirks(answer, expected, holds):
    assert episode(lambda env: answer, checks=[{"answer": {"normalized": expected}}]).success is holds
    assert episode(lambda env: answer, checks=[{"answer": {"gaia": expected}}]).success is not holds
