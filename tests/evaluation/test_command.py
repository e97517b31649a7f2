import json

import pytest
from typer.testing import CliRunner

from monitor.authoring.evaluation import prompts_hash
from monitor.cli.app import app
from tests.support.model_server import ERROR, OK, call

SIGN_IN = [
    call("type_text", 'textbox "Email"', text="{{ username }}"),
    call("type_text", 'textbox "Password"', text="{{ password }}"),
    call("click", 'button "Sign in"'),
]


@pytest.fixture
def evaluate(bench, pool, monkeypatch):
    class Borrowed(type(pool)):
        """The tests' warm browser, which must outlive the command."""

        attempt = pool.attempt

    monkeypatch.setattr("monitor.cli.demo.Pool", Borrowed)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def evaluate(*flags):
        bench.write("login")
        return CliRunner().invoke(app, ["eval", "--project", str(bench.root), *flags])

    return evaluate


def test_models_are_compared_and_a_false_pass_fails_the_gate(evaluate, bench, model):
    bench.settings["model"] |= {"escalate_to": "large", "price": {"input": 1, "output": 100}}
    model.answers = [*SIGN_IN, ERROR, *SIGN_IN, OK, (401, "invalid_api_key")]
    names = ["--model", "small", "--model", "gullible", "--model", "absent"]
    done = evaluate(*names, "--scenario", "False_Claim", "--min-score", "0")

    assert done.exit_code == 1, done.output
    rows = [line.split()[:10] for line in done.stdout.splitlines()[2:5]]
    assert rows == [
        ["small", "1.00", "1/1", "0", "0", "0", "0", "4", "4,040", "$0.0080"],
        ["gullible", "0.00", "0/1", "1", "0", "0", "0", "4", "4,040", "no"],
        ["absent", "0.00", "0/1", "0", "0", "1", "0", "1", "0", "$0.0000"],
    ]
    assert "gullible fails: it passed a broken site" in done.stderr and "absent could not be judged" in done.stderr
    assert {request["model"] for request in model.requests} == {"small", "gullible", "absent"}
    [stored] = [json.loads(path.read_text()) for path in bench.root.glob("evals/*.json")]
    assert (stored["format"], stored["prompts_sha256"]) == (1, prompts_hash())
    assert not bench.home.exists()


def test_with_no_model_the_built_in_pilot_runs_alone(evaluate):
    done = evaluate("--scenario", "locked-out", "--scenario", "true-claim", "--json")
    [pilot] = json.loads(done.stdout)["pilots"]
    assert (done.exit_code, pilot["model"]) == (0, None)
    assert [(run["scenario"], run["mark"], run["cause"]) for run in pilot["runs"]] == [
        ("locked-out", "right", "login_rejected")
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "a"], "no model is set up"),
        (["--min-score", "0.9"], "needs a model"),
        (["--min-score", "90"], "write 0.9 for 90%"),
        (["--scenario", "chta"], "none is named `chta`"),
        (["--price", "a=1"], "name one of the models and its two prices"),
        (["--out", "/"], "cannot write /"),
    ],
)
def test_a_mistake_is_refused(evaluate, flags, message):
    done = evaluate(*flags)
    assert done.exit_code == 2 and message in done.output
