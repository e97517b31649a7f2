import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.config.errors import ConfigError

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
TEXT_BOMB = f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 100}]\n"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        pytest.param("#" * 1_000_001, "larger than 1 MB", id="size"),
        pytest.param(ALIAS_BOMB, "counting what aliases repeat", id="alias bomb"),
        pytest.param(TEXT_BOMB, "counting what aliases repeat", id="repeated text"),
        pytest.param("a: &a [*a]", "levels deep", id="alias of itself"),
        pytest.param("a: &a {<<: *a}", "levels deep", id="merge of itself"),
        pytest.param("a: " + "[" * 100_000, "levels deep", id="nesting"),
        pytest.param("description: café".encode("cp1252"), "save it as UTF-8", id="encoding"),
    ],
)
def test_an_outsized_or_unreadable_file_is_refused(problems, text, reason):
    [problem] = problems(flow=text)
    assert problem.startswith("flows/chat.yaml:")
    assert reason in problem


def chain(length, uses):
    flows = {f"flows/f{n}.yaml": f"profile: acme\nsteps: [{f'use: f{n + 1}, ' * uses}]" for n in range(length)}
    return flows | {f"flows/f{length}.yaml": "profile: acme\nsteps: [chat]"}


def test_flows_that_use_each_other_are_refused(problems):
    found = problems({"flows/b.yaml": "profile: acme\nsteps: [use: chat]"}, flow="profile: acme\nsteps: [use: b]")
    assert "(chat -> b -> chat)" in found[0]


def test_a_use_that_multiplies_is_refused(problems):
    assert "grows past 500 steps" in problems(chain(9, uses=10))[0]


def test_a_long_chain_of_uses_is_refused(problems):
    assert "more than 10 flows deep" in problems(chain(30, uses=1))[0]


def test_a_for_each_that_multiplies_is_refused(problems):
    for_each = "".join(f"  k{n}: [a, b, c]\n" for n in range(20))
    assert "more than 1000 checks" in problems(flow=f"profile: acme\nsteps: [chat]\nfor_each:\n{for_each}")[0]


WORDS = """profile steps cleanup for_each schedule timezone timeout maintenance cron duration alerts verdicts login chat
    goto click fill press upload expect use name text nth matches rounds messages say replies url vars secrets headers
    totp_secret allowed_origins basic_auth model price browser args retention acme 1 0 5m null ~ '' '${X}' << ':'
    'http://[' '{{x}}'"""
words = st.sampled_from(WORDS.split())


def mapping(values):
    return st.dictionaries(words, values, max_size=4).map(lambda d: f"{{{', '.join(f'{k}: {d[k]}' for k in d)}}}")


trees = st.recursive(
    words, lambda inner: mapping(inner) | st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
)
noise = st.text("ab:-#&*!|>'\"\\{}[],?%@$\t\n é", max_size=30)


@settings(derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(mapping(trees) | noise, trees)
def test_any_text_loads_or_is_explained(load, text, step):
    with contextlib.suppress(ConfigError):
        assert load(flow=f"profile: acme\nsteps: [{step}]").flows["chat"].steps
    try:
        assert load(profile=text, flow=text, settings=text).checks()
    except ConfigError as error:
        assert error.problems
        assert all(problem.file and problem.line for problem in error.problems)
