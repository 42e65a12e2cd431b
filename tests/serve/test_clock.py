import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgecall.runtime.agent.language.clock import split

RULES = "You control a home. It has 12 lights, version 2.1.30 of the hub at 192.168.1.20, and a limit of 20 degrees."


@pytest.mark.parametrize(
    "clock",
    [
        "Current time is 09:05:00. Today's date is 2027-01-06.",
        "Current date and time given in YYYY-MM-DDTHH:MM:SS format: 2025-06-04T15:29:23\nDay of week is Wednesday",
        "It is 3 p.m. on Jan. 6.",
        "Today is the 6th of March.",
        "Date: 1/6/27.",
        "Heute ist der 6. Januar 2027, 9 Uhr.",
        "Il est 9h05.",
        "现在是2027年1月6日9点。",
        "Timestamp: 1799217513.",
    ],
)
def test_the_clock_is_taken_out_wherever_it_stands(clock):
    assert split(f"{clock}\n{RULES}")[0] == split(f"{RULES}\n{clock}")[0] == RULES
    assert split(f"{RULES} {clock}") == (RULES, clock)


def test_the_rest_of_the_clocks_line_stays():
    assert split(f"Be brief. It is 10:42. {RULES}") == (f"Be brief. {RULES}", "It is 10:42.")


def test_a_timetable_stays_in_the_cache():
    timetable = "\n".join(f"Bus {number} leaves at {number}:15 on Monday." for number in range(5, 23))
    assert split(f"It is now 10:42.\n{timetable}") == (timetable, "It is now 10:42.")


@given(st.lists(st.sampled_from(["It", "is", "10:42", "2027", ".", ". ", "\n", " ", "May 6", "。", "6"])).map("".join))
def test_no_character_is_lost_or_doubled(text):
    assert sorted("".join("".join(split(text)).split())) == sorted("".join(text.split()))
