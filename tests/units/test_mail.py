import pytest

from monitor.net.mailbox import Link, Mail
from monitor.steps.login.mail import code_in, is_for, link_in

HOME = "https://shop.test"


def mail(text="", subject="Hello", links=()):
    return Mail(("hello@mail.shop.test",), ("robot@example.org",), subject, text, tuple(Link(*one) for one in links))


@pytest.mark.parametrize(
    ("letter", "length", "code"),
    [
        (mail("Your code is 123456. It lasts 10 minutes.\n© 2026 Shop, 1600 Main Street"), 0, "123456"),
        (mail("Order 555666 ships soon.", subject="482913 is your code"), 0, "482913"),
        (mail("Tunnuksesi:\n\n  123 456\n\nPuh. 0401234567"), 0, "123456"),
        (mail("Enter A7K-9QX to go on"), 6, "A7K9QX"),
        (mail("Enter A7K-9QX to go on"), 0, "A7K-9QX"),
        (mail("Your code\n4\n8\n\n 2 \n9\n1\n3\n5 minutes are left"), 0, "482913"),
        (mail("Your code\nA\n7\nK\n-\n9\nQ\nX"), 6, "A7K9QX"),
        (mail("Your code\n482\n913\n2026"), 0, "482913"),
        (mail("Your code\n4 8 2 9 1 3\nThanks"), 0, "482913"),
        (mail("1\nYour code\n4821\n2\nType it"), 0, "4821"),
        (mail("Use 4821 for account 99887766"), 4, "4821"),
        (mail("Use 4821 for account 99887766"), 0, None),
        (mail(f"Open {HOME}/enter/123456 on 2026-12-29, for $1200"), 0, None),
    ],
)
def test_a_code_is_taken_only_when_it_stands_out(letter, length, code):
    assert code_in(letter, length) == code


@pytest.mark.parametrize(
    ("letter", "link"),
    [
        (mail(f"Kirjaudu: {HOME}/k/9f8e7d6c5b4a.\n{HOME}/ohje"), f"{HOME}/k/9f8e7d6c5b4a"),
        (
            mail(links=[(f"{HOME}/a?t=abc12345", "Your magic link"), (f"{HOME}/b?t=abc12345", "Settings")]),
            f"{HOME}/a?t=abc12345",
        ),
        (mail(links=[(f"{HOME}/a?t=abc12345", "Yksi"), (f"{HOME}/b?t=abc12345", "Kaksi")]), None),
        (mail(links=[(f"{HOME}/unsubscribe?t=abc12345", "Here")]), None),
        (mail(links=[(f"{HOME}/r?t=abc12345", "Reset your password")]), None),
        (mail(links=[(f"{HOME}/?utm_source=newsletter", "Log in")]), None),
        (mail(links=[(f"{HOME}.evil.test/?t=abc12345", "Log in"), (f"{HOME}@evil.test/?t=abc12345", "Log in")]), None),
    ],
)
def test_a_link_is_taken_only_when_it_is_the_one_way_in(letter, link):
    assert link_in(letter, HOME.__eq__, must_say_so=False) == link


@pytest.mark.parametrize(
    ("username", "sender", "is_ours"),
    [
        ("Robot@example.org", None, True),
        ("bot@example.org", None, False),
        ("robot", "shop.test", True),
        ("robot", "hop.test", False),
    ],
)
def test_whose_mail_it_is(username, sender, is_ours):
    assert is_for(mail(), username, sender) == is_ours
