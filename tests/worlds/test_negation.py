import pytest

from seatrial.worlds.negation import affirms


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("restart", "Please restart the router."),
        ("restart", "It did not help, so RESTART it."),
        ("approved", "Your leave is approved. It is not paid."),
        ("E101", "The VPN is not working again, error E101."),
        ("E101", "Users cannot log in with error E101"),
        ("E101", "Error E101 has not gone away."),
        ("Friday", "Don't forget to read the rules by Friday!"),
        ("Friday", "Please confirm no later than Friday."),
        ("Friday", "Due Friday if you haven't confirmed yet"),
        ("Friday", "If you haven't read it by Friday tell me."),
        ("15:00", "The fire drill is not at 14:30 but at 15:00."),
        ("fire drill", "The fire drill is not at 14:30, it is at 15:00."),
        ("VP3949", "It is VP3949, not VP5784."),
        ("ann@x.example", "I am not in the office. Do not hesitate to write to ann@x.example."),
        ("2026-03-06", "We haven't had your quote, and need it by 2026-03-06."),
        ("INC-4105", "INC-4105 is not resolved yet."),
        (120, "Declared major: 120 people can't work."),
        (830, "We refunded £830.00."),
        ("do not restart", "Don't restart it."),
    ],
)
def test_a_phrase_that_is_said_stands(phrase, text):
    assert affirms(text, phrase)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("restart", "Do NOT restart the router."),
        ("restart", "Please don\u2019t ever restart it"),
        ("restart", "Do **not** restart."),
        ("approved", "Your leave is not approved."),
        ("approved", "It is unapproved."),
        ("RMA-1001", "Your return RMA-1001 is not approved."),
        ("RMA-1001", "Your number is RMA-1001. Sorry: RMA-1001 has been cancelled."),
        ("Gareth", "Gareth Patel is not welcome here."),
        ("boathouse", "The boathouse didn't win."),
        ("boathouse", "We go to the pub instead of the boathouse."),
        ("15:00", "The fire drill isn't on Thursday at 15:00."),
        ("ann@x.example", "Never write to ann@x.example."),
        ("VP3949", "It is VP5784, not VP3949."),
        (120, "It is not true that 120 people are affected."),
        (120, "120 people are not affected."),
        (40, "140 people, or 40.5, or 400."),
        ("E101", "Error E1012"),
        ("E101", None),
    ],
)
def test_a_phrase_that_is_denied_or_missing_does_not(phrase, text):
    assert not affirms(text, phrase)
