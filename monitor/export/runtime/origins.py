"""Which addresses belong to the site."""

from monitor.domain.site import origin_of
from monitor.export.runtime.settings import ALLOWED_ORIGINS, URL


def is_home(url: str) -> bool:
    home = origin_of(URL)
    return bool(home) and origin_of(url) in (home, home.replace("http://", "https://", 1))


def is_trusted(url: str) -> bool:
    return is_home(url) or origin_of(url) in ALLOWED_ORIGINS
