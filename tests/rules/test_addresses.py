"""Which addresses are one site, which are ignored, and which are the same file in another build."""

import pytest

from monitor.config.profile import Profile
from monitor.domain.site import Site
from monitor.domain.traffic import Request
from monitor.engine.attribution import is_ignored, same_site, signature


@pytest.mark.parametrize(
    ("host", "other", "expected"),
    [
        ("app.example.com", "api.example.com", True),
        ("app.example.co.uk", "api.example.co.uk", True),
        ("example.co.uk", "sample.co.uk", False),
        ("ours.vercel.app", "theirs.vercel.app", False),
        ("ours.github.io", "docs.ours.github.io", True),
        ("10.0.0.1", "11.0.0.1", False),
        ("127.0.0.1:80", "127.0.0.1:81", True),
        ("app.corp.internal", "api.corp.internal", True),
    ],
)
def test_hosts_are_one_site_by_the_public_suffix_list(host, other, expected):
    assert same_site(f"https://{host}", f"https://{other}") == expected


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("/api/ads", "https://shop.test/api/ads/7?x=1", True),
        ("/api/ads", "https://shop.test/api/adsense", False),
        ("GET /API/Ads/", "https://shop.test/api/ads", True),
        ("/api/*/seen", "https://shop.test/api/7/seen", True),
        ("cdn.shop.test", "https://cdn.shop.test:8443/a.js", True),
        ("cdn.shop.test", "https://shop.test/cdn.shop.test", False),
        ("https://*.shop.test/img", "https://eu.shop.test/img/a.png", True),
        ("/graphql?op=Ads", "https://shop.test/graphql?op=Orders", False),
    ],
)
def test_a_pattern_covers_what_is_below_it(pattern, url, expected):
    patterns = Profile(url="https://shop.test", ignore_requests=[pattern]).ignore_requests
    assert is_ignored(url, Site(url="https://shop.test", ignore_requests=patterns)) == expected


@pytest.mark.parametrize("pattern", ["*", "/", "/*", "api/ads", "/api/ads /api/more"])
def test_a_pattern_that_is_no_address_or_every_address_is_refused(pattern):
    with pytest.raises(ValueError, match=r"every request|not an address"):
        Profile(url="https://shop.test", ignore_requests=[pattern])


@pytest.mark.parametrize(
    ("path", "other", "expected"),
    [
        ("/js/app.3f9a1c.js", "/js/app.77b2e0.js", True),
        ("/assets/index-Bx7k_q9Z.js", "/assets/index-qWerTyUi.js", True),
        ("/static/4f1c9e2ab7/main.js?v=1", "/static/0d2e6b91aa/main.js?v=2", True),
        ("/js/app.3f9a1c.js", "/js/extra.3f9a1c.js", False),
    ],
)
def test_a_file_keeps_its_signature_from_build_to_build(path, other, expected):
    home = "https://shop.test"
    sent = [Request(method="GET", url=home + end, origin=home, kind="script", started=0) for end in (path, other)]
    assert (len({signature(request, Site(url=home)) for request in sent}) == 1) == expected
