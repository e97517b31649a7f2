import pytest

from monitor.config.errors import ConfigError
from monitor.domain.site import Proxy
from tests.support.editor import complaints

URL = "url: https://chat.example.com\n"


def flow(*steps, more=""):
    return f"profile: acme\n{more}steps:\n" + "".join(f"  - {step}\n" for step in steps)


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        (["request: {url: /a, expect: {json: {$.a: 1}}}"], "not a JMESPath"),
        (["request: {url: /a, capture: {a: 'items[0'}}"], "not a JMESPath"),
        (["request: {url: /a, expect: {json: {size(a): 1}}}"], "JMESPath has no function `size`"),
        (["request: {url: /a, expect: {json: {'a[?length()]': 1}}}"], "`length` takes 1 in its brackets, not 0"),
        (["request: {url: /a, json: {}, form: {a: b}}"], "more than one body"),
        (["request: {url: /a, method: 'GET /x'}"], "not a method"),
        (["request: {url: /a, expect: {status: ok}}"], "not a status"),
        (["request: {url: /a, expect: {}}"], "expects nothing"),
        (["request: {url: /a, expect: 201}"], "write `expect: {status: 201}`"),
        (["request: file:///etc/hosts"], "not a web address"),
        (["{request: /a, method: POST}"], "this is an option of `request`"),
        (["request: {url: /a, capture: {a: {json: a, header: b}}}"], "needs just one of"),
        (["capture: T-1"], "needs a name"),
        (["capture: {n: 'T-('}"], "not a regular expression"),
        (["capture: {password: x}"], "this name is built in"),
        (["goto: /{{ n }}", "capture: {n: x}"], "move this step below the one that captures it"),
        (["capture: {n: {matches: x, secret: true}}", "goto: /{{ n }}"], "is a secret, which never goes in a URL"),
        (["certificate: {url: 'http://a.example'}"], "has no certificate"),
        (["chat: {model: small}"], "`model` goes only with `api`"),
        (["chat: {api: /v1, replies: 2}"], "gives one reply"),
    ],
)
def test_a_mistake_in_a_step_is_named_with_its_line(problems, steps, says):
    [problem] = problems(flow=flow(*steps))
    assert says in problem and problem.startswith(("flows/chat.yaml:3:", "flows/chat.yaml:4:"))


def test_a_mistake_in_a_capture_does_not_blame_the_steps_that_use_it(problems):
    assert len(problems(flow=flow("request: {url: /a, capture: {n: '$.n'}}", "goto: /{{ n }}"))) == 1


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("proxy: socks5://me:hunter2@proxy:1080", "not an HTTP proxy's address"),
        ("passkey: hunter2", "not a passkey"),
        ("device: iphone", "did you mean `phone`"),
        ("session: {reuse: long}", "not a duration"),
        ("mailbox: {host: 'imap.example.com:993', password: hunter2}\nusername: a", "give any port under `port`"),
        ("mailbox: {host: imap.example.com, password: hunter2}", "add `username` to the profile"),
    ],
)
def test_a_mistake_in_a_profile_is_named_and_its_value_is_not(problems, line, says):
    [problem] = problems(profile=URL + line, flow=flow("chat"))
    assert says in problem and "hunter2" not in problem


def test_the_editor_accepts_what_the_loader_does(load):
    text = flow(
        "certificate",
        "reload",
        "request: {url: /a, json: [1, null, {a: ~}], expect: {status: [201, 4XX], json: {a: null}}, capture: {a: a}}",
        "request: {url: /a, form: {a: 1}, headers: {X-N: 1}, expect: ok}",
        "capture: {b: {matches: x, secret: yes, nth: 2}}",
        "chat: {api: /v1, stream: no}",
        more="tags: smoke\nsession: off\n",
    )
    assert load(flow=text).checks() and complaints("flow", text) == []


def test_a_proxys_password_needs_no_escapes():
    assert Proxy.parse("HTTP://me:a@b/c#d:%25@Proxy.test/") == Proxy("http://proxy.test:80", ("me", "a@b/c#d:%"))


def test_tags_choose_flows_in_any_letter_case(load):
    files = {
        f"flows/{name}.yaml": flow("chat", more=f"tags: {tags}\n")
        for name, tags in [("a", "Smoke"), ("b", "[api, slow]")]
    }
    project = load(files)
    assert [one.flow.name for one in project.tagged(project.checks(), ["SMOKE"])] == ["a"]
    assert [one.flow.name for one in project.tagged(project.checks(), ["smoke", "api"])] == ["a", "b"]
    with pytest.raises(ConfigError, match="did you mean `smoke`"):
        project.tagged(project.checks(), ["smok"])
    with pytest.raises(ConfigError, match="none of the chosen flows"):
        project.tagged(project.checks(["a"]), ["api"])
