import pytest

from monitor.authoring.exploration import is_stable, reason_to_skip
from monitor.domain.page import Control, Page
from monitor.domain.site import Site

SITE = Site("https://shop.test/org/42/")


def why_not(name, path, language="", **more):
    href = path if ":" in path else f"https://shop.test{path}"
    link = Control(path=(1,), order=(1,), ref="e1", role="link", name=name, href=href, **more)
    return reason_to_skip(link, Page(language=language), SITE)


@pytest.mark.parametrize(
    ("name", "path", "language"),
    [
        ("Billing", "/org/42/billing", "en"),
        ("Reports", "/index.php?page=reports", ""),
        ("Team", "/#/team", "en"),
        ("Einstellungen", "/e", "de"),
        ("Asetukset", "/settings", "fi"),
    ],
)
def test_a_link_that_only_leads_to_a_page_is_followed(name, path, language):
    assert why_not(name, path, language) is None


@pytest.mark.parametrize(
    ("name", "path", "language"),
    [
        ("Sign out", "/x", ""),
        ("See you", "/userlogout.php", ""),
        ("Goodbye", "/x", ""),
        ("Logga ut", "/x", ""),
        ("Çıkış", "/x", ""),
        ("Konto löschen", "/konto", "de"),
        ("გასვლა", "/x", ""),
        ("Ondoka", "/x", "sw"),
        ("Emails", "/emails/unsubscribe", ""),
        ("Pro", "/billing/upgrade", ""),
        ("Empty bin", "/bin", ""),
        ("Mark all read", "/inbox", ""),
        ("Notes", "/notes?action=clear", ""),
        ("Notes", "/notes?page=deleteAll", ""),
        ("New document", "/d", ""),
        ("", "/x", ""),
        ("🗑", "/x", ""),
        ("Report", "/report.pdf", ""),
        ("Statement", "/export", ""),
        ("March", "/calendar/2027/03", ""),
        ("Later on", "/calendar?month=4", ""),
        ("Docs", "https://docs.shop.test/", ""),
        ("Docs", "https://shop.test:8443/", ""),
        ("Mail", "mailto:a@shop.test", ""),
    ],
)
def test_any_other_link_is_left_alone(name, path, language):
    assert why_not(name, path, language)


def test_a_link_is_judged_by_its_icon_too():
    assert why_not("Me", "/x", hints="nav-link fa-sign-out")


@pytest.mark.parametrize(
    "text",
    [
        "3 open orders",
        "Welcome back, Ada",
        "Good morning",
        "Hi {{ username }}",
        "Due in March",
        "No orders yet",
        "Ada's team",
    ],
)
def test_text_that_will_change_is_not_expected(text):
    assert not is_stable(text)
