import pytest

from tests.support.bench import USERNAME
from tests.support.pages import SIGNED_IN, page, with_login


@pytest.fixture
def shop(bench, site):
    """A site with a sign-in and a form, and a project that has a profile for it."""
    with_login(site, inside=f"{SIGNED_IN}<p>Hello {USERNAME}</p><a href=/notes>Notes</a> <a href=/news>News, tips</a>")
    site.routes["/notes"] = page(
        f"<h1>Your notes</h1><p>Kept for {USERNAME}</p><label>Title <input></label>"
        "<label>Colour <select><option>Red<option>Deep blue</select></label>"
        "<button onclick=\"did('add').then(() => say($('input').value))\">Add note</button>"
    )
    bench.write("- login\n- click: Notes\n- expect: Your notes")
    return bench
