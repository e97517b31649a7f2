import pytest
from pydantic import ValidationError

from monitor.config.profile import Profile
from monitor.config.references import resolve_site


def site_allowing(written, root):
    return resolve_site(Profile.model_validate({"url": "https://shop.example.com", "allowed_origins": written}), root)


@pytest.mark.parametrize(
    ("written", "origin", "is_trusted"),
    [
        ("https://*.preview.example.com", "https://pr-7.preview.example.com", True),
        (" HTTPS://PR-*.Example.com:443/", "https://pr-7.example.com", True),
        ("https://*.shop.pages.dev", "https://a1b2.shop.pages.dev", True),
        ("https://pr-*.example.com", "https://www.example.com", False),
        ("https://*.example.com", "https://example.com", False),
        ("https://*.example.com", "https://a.b.example.com", False),
        ("https://*.example.com", "http://a.example.com", False),
        ("https://*.example.com", "https://a.example.com:8443", False),
        ("https://*.example.com", "https://a.example.com.evil.example", False),
        ("https://*.example.com", "https://aexample.com", False),
        ("https://*.example.com", "", False),
        ("https://*.amazonaws.com", "https://s3.amazonaws.com", False),  # that name is its customers'
    ],
)
def test_a_wildcard_stands_for_part_of_one_label(written, origin, is_trusted, tmp_path):
    assert site_allowing(written, tmp_path).trusts(origin) == is_trusted


@pytest.mark.parametrize(
    ("written", "said"),
    [
        *((f"https://{host}", "anybody can have") for host in ("*.com", "*.co.uk", "shop-*.vercel.app", "*.github.io")),
        ("https://*.compute.amazonaws.com", "anybody can have"),
        *((f"https://{host}", "one \\*") for host in ("*", "*.*.example.com", "a.*.example.com", "*.0.0.1")),
        ("https://example.com:*", "one \\*"),
        ("https://*.example.com/app", "cannot have a path"),
        ("*.example.com", "start it with https"),
        ("https://me@*.example.com", "username"),
    ],
)
def test_a_wildcard_that_could_reach_strangers_is_refused(written, said, tmp_path):
    with pytest.raises(ValidationError, match=said):
        site_allowing(written, tmp_path)
