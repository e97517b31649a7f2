"""Gatus endpoints become flows, which pass and fail where their conditions did."""

import json

import pytest

from tests.support.bench import outcome

SECRET = "tr0ub4dor-horse"


def config(*conditions, url="https://shop.example/health", **keys):
    """The url is on line 3, the other keys follow, and then the conditions."""
    lines = [f"url: {url}", *(f"{key.replace('_', '-')}: {json.dumps(value)}" for key, value in keys.items())]
    lines += ["conditions:", *(f"  - {json.dumps(condition)}" for condition in conditions or ["[CONNECTED] == true"])]
    return "endpoints:\n  - name: Health\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    ("condition", "good", "bad"),
    [
        ("[STATUS] == 200", 200, 201),
        ("[STATUS] < 500", 404, 503),
        ("[STATUS] == any(200, 401)", 401, 403),
        ("300 > [STATUS]", 200, 404),
        ("[BODY].status == UP", {"status": "UP"}, {"status": "DOWN"}),
        ("[BODY].status != DOWN", {"status": "UP"}, {"status": "DOWN"}),
        ("[BODY].data[0].is-up == true", {"data": [{"is-up": True}]}, {"data": [{"is-up": False}]}),
        ("[BODY].id == 1", {"id": "1"}, {"id": 12}),
        ("[BODY].free >= 10", {"free": 10}, {"other": 10}),
        ("[BODY].name == pat(ann*)", {"name": "anna"}, {"name": "joanna"}),
        ("[BODY].name == any(a, b's)", {"name": "b's"}, {"name": "b"}),
        ("len([BODY].items) < 2", {"items": [1]}, {"items": [1, 2]}),
        ("has([BODY].error) == false", {"a": 1}, {"a": 1, "error": None}),
        ("has([BODY].a) == true", {"a": 0}, {"b": 1}),
        ("[BODY] == OK", "OK\n", "NOT\nOK"),
        ("[BODY] == pat(*<h1>a.b {{ c }}</h1>*)", "x\n<h1>a.b {{ c }}</h1>", "<h1>axb {{ c }}</h1>"),
        ("[BODY] != pat(*error*)", "fine", "one\nerrors"),
    ],
)
def test_a_condition_keeps_its_meaning(imported, site, condition, good, bad):
    imported("config.yaml", config(condition, url=f"{site.url}/health")).steps()
    for answer, passes in ((good, True), (bad, False)):
        site.routes["/health"] = json.dumps(answer) if isinstance(answer, dict) else answer
        result = imported.run()
        assert result.verdict.ok == passes, result.health_description


@pytest.mark.parametrize(("ignored", "verdict"), [(True, "expectation_failed"), (False, "healthy")])
def test_a_redirect_is_followed_only_where_gatus_would(imported, site, ignored, verdict):
    site.routes |= {"/": "Hello", "/health": lambda request: request.answer(302, "", {"Location": "/"})}
    imported("a.yml", config("[STATUS] == 200", url=f"{site.url}/health", client={"ignore-redirect": ignored}))
    assert outcome(imported.run()) == verdict


def test_the_request_is_sent_as_it_was_with_its_secrets_in_env(imported, site, monkeypatch):
    monkeypatch.setenv("TENANT", "acme")
    body = f'{{"user": "ann", "password": "{SECRET}1", "note": "{{{{ a }}}} $$5"}}'
    headers = {"Authorization": f"Bearer {SECRET}2", "X-Tenant": "${TENANT}", "Content-Type": "application/json"}
    imported("a.yaml", config(url=f"{site.url}/in?a=1&api_key={SECRET}3", method="POST", headers=headers, body=body))
    assert outcome(imported.run()) == "healthy" and SECRET not in imported.public
    [hit] = site.hits
    assert (hit.path, hit.body) == (f"/in?a=1&api_key={SECRET}3", body.replace("$$", "$"))
    assert {name: hit.headers[name] for name in headers} == headers | {"X-Tenant": "acme"}


def test_graphql_is_wrapped(imported):
    [step] = imported("a.yaml", config(method="POST", graphql=True, body="{ me { id } }")).steps()
    assert step["request"]["json"] == {"query": "{ me { id } }"}


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        (config(url="tcp://db.example:5432"), [{"tcp": "db.example:5432"}]),
        (
            config("[BODY] == 192.0.2.1", url="192.0.2.53", dns={"query-name": "a.example", "query-type": "A"}),
            [{"dns": {"name": "a.example", "type": "A", "server": "192.0.2.53", "expect": ["192.0.2.1"]}}],
        ),
        (
            config("[CERTIFICATE_EXPIRATION] > 48h", url="tls://mail.example:993"),
            [{"certificate": {"valid_for": "48h"}}],
        ),
        (
            config("[RESPONSE_TIME] < 150", "[DOMAIN_EXPIRATION] > 720h", url="https://example.org"),
            [{"request": "/", "slow_after": "150ms"}, {"domain": {"valid_for": "720h"}}],
        ),
    ],
)
def test_other_kinds_of_endpoint(imported, text, steps):
    assert imported("a.yaml", text).steps() == steps


def test_the_schedule_windows_and_alerts_come_along(imported):
    text = config(group="Core API", interval="30s", enabled=False, alerts=[{"type": "slack"}])
    text += "maintenance: {start: 23:30, duration: 1h, timezone: Europe/Oslo, every: [Monday, Sunday]}\n"
    text += f"alerting:\n  slack: {{webhook-url: {SECRET}, default-alert: {{failure-threshold: 5}}}}\n"
    flow = imported("a.yaml", text).flow()
    assert (flow["schedule"], flow["tags"], flow["enabled"]) == ("every 30s", ["core-api"], False)
    assert (flow["timezone"], flow["maintenance"]) == ("Europe/Oslo", [{"cron": "30 23 * * 1,0", "duration": "1h"}])
    assert flow["alerts"] == {"after_failures": 5} and "nobody is alerted" in imported.output
    assert SECRET not in imported.public


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (config("[IP] == 192.0.2.1"), 5),
        (config("[CONNECTED] == false"), 5),
        (config("[BODY].a[*].b == 1"), 5),
        (config("[BODY].a == [BODY].b"), 5),
        (config("[STATUS]==200"), 5),
        (config(f"[BODY].token == pat(a*{SECRET})"), 5),
        (config("[BODY] == OK", url="tcp://db.example:1"), 5),
        (config("[BODY].a == x", "[BODY].a == y"), 6),
        (config(url="icmp://db.example"), 3),
        (config(url=f"wss://ann:{SECRET}@db.example"), 3),
        (config(url="https://bad host/"), 3),
        (config(headers={"Host": "a.example"}), 3),
        (config(interval="1s"), 3),
        (config(client={"oauth2": {"client-secret": SECRET}}), 4),
        (config(client={"insecure": True}), 4),
        (config(ssh={"password": SECRET}), 4),
        (f"external-endpoints:\n  - name: job\n    token: {SECRET}\n", 2),
    ],
)
def test_what_a_flow_cannot_say_is_listed_and_disables_it(imported, text, line):
    assert imported("a.yaml", text).is_listed(line) and SECRET not in imported.public


def test_anchors_and_twins(imported):
    text = """
        defaults: &usual {interval: 2m, conditions: ["[STATUS] == 200"]}
        endpoints:
          - {<<: *usual, name: web, url: "https://shop.example/a"}
          - {<<: *usual, name: Web, url: "https://shop.example/b"}
    """
    assert imported("a.yaml", text).steps("web-2") == [{"request": {"url": "/b", "expect": {"status": 200}}}]
    assert imported.profile() == {"url": "https://shop.example"}
