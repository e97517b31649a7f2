import pytest

from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable
from monitor.config.references import alerts_for, resolve, resolve_settings, resolve_site

URL = "url: https://chat.example.com\n"
TOPIC = "arn:aws:sns:eu-west-1:123456789012:"


@pytest.fixture
def site(load):
    def of(profile, files=None):
        project = load(files, profile=profile, flow="profile: acme\nsteps: [chat]")
        return resolve_site(project.profiles["acme"], project.root)

    return of


def test_a_whole_profile_resolves(site):
    profile = """
        url: https://${T_HOST}/app
        email: ada
        password: ${file:password.txt}
        totp_secret: ${T_TOTP}
        allowed_origins: ["HTTPS://ID.${T_HOST}:443/"]
        secrets: {card: "$${T_HOST}"}
        vars: {zip: 0123}
        headers: {Authorization: "Bearer ${T_TOKEN}"}
        basic_auth: {username: gate, password: "${T_TOKEN}"}
        alerts: {apprise: "${T_ONLY_THE_WATCHER_HAS}"}
    """.rstrip()
    env = "T_HOST=a.example\nT_TOTP=jbsw y3dp ehpk 3pxp\nT_TOKEN='t${T_HOST}'\n"
    done = site(profile, {".env": env, "password.txt": "\ufeff pa: #ss\r\n"})
    assert (done.url, done.allowed_origins) == ("https://a.example/app", ("https://id.a.example",))
    assert (done.username, done.password, done.totp_secret) == ("ada", " pa: #ss", "JBSWY3DPEHPK3PXP")
    assert (done.secrets, done.vars) == ({"card": "${T_HOST}"}, {"zip": "0123"})
    assert (done.headers, done.referenced) == ({"Authorization": "Bearer t${T_HOST}"}, ("t${T_HOST}",))
    assert done.basic_auth == ("gate", "t${T_HOST}")


@pytest.mark.parametrize(
    ("line", "env", "message"),
    [
        ("password: ${T_X}", "", "password: cannot resolve ${T_X}: it is not set; export T_X, or add it to .env"),
        ("password: ${T_X}", "T_X=", "it is empty"),
        ("password: ${T_X}", "t_x=hunter2", "it is not set, but t_x is"),
        ("password: ${file:gone}", "", "cannot resolve ${file:gone}: no such file"),
        ("totp_secret: ${T_X}", "T_X=hunter2!", "totp_secret: the value from ${T_X}: not a TOTP secret"),
        ("headers: {A: '${T_X}'}", 'T_X="hunter2\\nB: c"', "headers.A: the value from ${T_X}: not a header value"),
    ],
)
def test_an_unusable_reference_is_named_but_its_value_is_not(site, line, env, message):
    with pytest.raises(SecretUnavailable) as caught:
        site(URL + line, {".env": env})
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_rotated_secret_needs_no_reload_and_the_real_environment_wins(load, monkeypatch):
    project = load({".env": "T_X=old"}, profile=URL + "password: ${T_X}")
    (project.root / ".env").write_text("T_X=new")
    assert resolve_site(project.profiles["acme"], project.root).password == "new"
    monkeypatch.setenv("T_X", "real")
    assert resolve_site(project.profiles["acme"], project.root).password == "real"


@pytest.mark.parametrize("saved", ["\ufeffT_X=a\r\n", "\n\nexport T_X = 'a'\n", 'T_X="a" # note', "T_X=a  \n"])
def test_env_files_as_people_save_them(tmp_path, saved):
    (tmp_path / ".env").write_bytes(saved.encode())
    assert environment(tmp_path)["T_X"] == "a"


def test_an_env_file_in_another_encoding_is_named(problems):
    assert problems({".env": "T_X=a".encode("utf-16")}) == [".env: not UTF-8 text; save it as UTF-8"]


def test_numbers_durations_and_switches_may_be_references(load):
    text = """
        workers: ${T_N}
        retention: {passed: "${T_N}d"}
        browser: {headless: "${T_OFF}"}
        model: {timeout: "${T_N}m", price: {input: "${T_N}", output: 1.6}}
    """.rstrip()
    project = load({".env": "T_N=3\nT_OFF=False"}, settings=text)
    assert (project.settings.workers, project.settings.retention.passed) == (3, 3 * 86400)
    done = resolve_settings(project.settings, project.root, "browser", "model")
    assert (done.browser.headless, done.model.timeout, done.model.price.input) == (False, 180, 3)


def test_only_the_named_sections_need_their_secrets(load):
    project = load(settings="model: {api_key: '${T_UNSET}'}")
    assert resolve_settings(project.settings, project.root, "alerts").alerts.after_failures == 1
    with pytest.raises(SecretUnavailable, match="model.api_key"):
        resolve_settings(project.settings, project.root, "model")


@pytest.mark.parametrize(
    ("text", "env", "on"),
    [
        ("", "", False),
        ("", "OPENAI_API_KEY=", False),
        ("model: {api_key: null}", "OPENAI_API_KEY=k", True),
        ("model: {base_url: 'http://localhost:11434/v1'}", "", True),
        ("model: {enabled: no}", "OPENAI_API_KEY=k", False),
        ("model: {enabled: no, api_key: '${T_UNSET}'}", "", False),
    ],
)
def test_the_model_is_on_with_a_key_or_a_server(load, text, env, on):
    project = load({".env": env}, settings=text)
    assert resolve_settings(project.settings, project.root, "model").model.on is on


def test_a_variable_fills_in_only_what_the_file_leaves_out(load):
    env = f"OPENAI_MODEL=b\nOPENAI_API_KEY=k\nSNS_TOPIC_ARN={TOPIC}t\nS3_BUCKET=bucket\nS3_PREFIX=runs"
    project = load({".env": env}, settings="model: {name: a}")
    done = resolve_settings(project.settings, project.root, "model", "alerts")
    assert (done.model.name, done.model.api_key) == ("a", "k")
    assert (done.alerts.sns_topic_arn, done.alerts.s3_uri) == (f"{TOPIC}t", "s3://bucket/runs")


def test_alerts_merge_key_by_key(load):
    project = load(
        {".env": f"T_TOPIC={TOPIC}profile"},
        settings="alerts: {sns_topic_arn: '${T_UNSET}', after_failures: 5, remind_every: 1h}",
        flow=f"profile: acme\nsteps: [chat]\nalerts: {{sns_topic_arn: '{TOPIC}flow', after_failures: 1}}",
        profile=URL + "alerts: {sns_topic_arn: '${T_TOPIC}', verdicts: Degraded}",
    )
    alerts = resolve(
        alerts_for(project.settings, project.flows["chat"], project.profiles["acme"], project.root), project.root
    )
    assert (alerts.sns_topic_arn, alerts.verdicts) == (f"{TOPIC}profile", ("degraded",))
    assert (alerts.after_failures, alerts.remind_every) == (1, 3600)


@pytest.mark.parametrize(("env", "value"), [("", "a:-b c"), ("T_PLAN=", "a:-b c"), ("T_PLAN=Pro", "Pro")])
def test_a_default_stands_in_for_a_variable_that_is_unset_or_empty(site, env, value):
    resolved = site(
        "url: ${T_URL:-https://a.example:8443/x}\nvars: {plan: '${T_PLAN:-a:-b c}', none: '${T_NONE:-}'}", {".env": env}
    )
    assert (resolved.url, resolved.vars) == ("https://a.example:8443/x", {"plan": value, "none": ""})


def test_a_default_that_will_not_do_is_not_quoted(site):
    with pytest.raises(SecretUnavailable, match=r"the value from \$\{T_KEY\}: not a TOTP") as caught:
        site(URL + "totp_secret: ${T_KEY:-hunter2}")
    assert "hunter2" not in str(caught.value)
