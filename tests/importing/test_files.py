"""What an import does to a project's files, whatever the format."""

import pytest

from tests.support.bench import outcome


def signing_in(title="Orders", username="ann", password="it's #1 \\ ${x}", url="https://shop.example/login"):
    return f"""
        def test_{title}(page):
            page.goto({url!r})
            page.get_by_label("User").fill({username!r})
            page.get_by_label("Password").fill({password!r})
            page.get_by_label("Password").press("Enter")
    """


def test_the_account_goes_to_a_private_env_that_git_ignores(imported):
    (imported.root / ".env").write_text("SHOP_PASSWORD=another's")
    imported("a.py", signing_in())
    assert imported.env == {"SHOP_PASSWORD": "another's", "SHOP_PASSWORD_2": "it's #1 \\ ${x}", "SHOP_USERNAME": "ann"}
    assert imported.profile()["password"] == "${SHOP_PASSWORD_2}"
    assert (imported.root / ".env").stat().st_mode & 0o777 == 0o600
    assert ".env" in (imported.root / ".gitignore").read_text().split()


def test_a_profile_is_reused_only_for_its_own_site_and_account(imported):
    imported("a.py", signing_in())
    imported("b.py", signing_in("same", url="https://shop.example/orders"))
    imported("c.py", signing_in("bob", username="bob"))
    imported("d.py", signing_in("other", url="https://shop.example:8443/login"))
    assert [imported.flow(name)["profile"] for name in ("same", "bob", "other")] == ["shop", "shop-2", "shop-3"]
    assert imported.steps("same") == [{"goto": "/orders"}, "login"]


def test_nothing_is_overwritten(imported):
    imported("a.py", signing_in())
    (imported.root / "flows/orders.yaml").write_text(edited := imported.text() + "  - reload\n")
    before = imported.env
    assert "kept    flows/orders.yaml" in imported("a.py", signing_in(password="new")).output
    assert imported.env == before
    imported("b.py", signing_in())
    assert imported.text("orders") == edited and imported.steps("orders-2") == ["login"]


def test_text_from_the_file_stays_text(imported, site):
    typed = "{{ password }} ${HOME} #a: [b]"
    site.routes["/${a}"] = site.routes["/$%7Ba%7D"] = (
        "<form method=post action=/sent><label>css=x <input name=q></label><button>null</button></form>"
    )
    steps = [
        {"type": "navigate", "url": f"{site.url}/${{a}}"},
        {"type": "change", "selectors": [["aria/css=x"]], "value": typed},
        {"type": "click", "selectors": [["aria/null"]]},
    ]
    imported("a.json", {"title": "../../x\n- \x1b[2J {{ y }}", "steps": steps})
    assert [path.name for path in imported.root.glob("flows/*")] == ["x-2j-y.yaml"] and "\x1b" not in imported.public
    assert outcome(imported.run()) == "healthy"
    assert site.posted("/sent") == ["q=%7B%7B+password+%7D%7D+%24%7BHOME%7D+%23a%3A+%5Bb%5D"]


def test_no_code_is_run(imported, tmp_path):
    imported("a.py", f"open({str(tmp_path / 'ran')!r}, 'w')\ndef test_a(page):\n    page.goto('https://a.example')")
    assert imported.is_listed(1) and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.json", '{\n"steps": [hunter2', "a.json:2: is not JSON"),
        ("a.json", "[]", "has no `steps`"),
        ("a.yaml", "a: 1\nb: [hunter2\n", "a.yaml:3: is not valid YAML"),
        ("a.yaml", "steps: [login]", "has no `endpoints`"),
        ("a.py", "a = 1\nb = 'hunter2", "a.py:2: is not valid Python"),
        ("a.ts", "a();\nb('hunter2' ]);", "a.ts:2: is not valid TypeScript"),
        ("a.js", "console.log(1)", "has no Playwright test"),
        ("a.js", "function a() { a() }\na()", "nested too deeply"),
        ("a.side", "{}", "is not a kind of file"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_nothing_is_written(imported, name, content, said):
    assert said in imported(name, content, exit_code=2).output and "hunter2" not in imported.output
    assert [path.name for path in imported.root.iterdir()] == ["synthmon.yaml"]
