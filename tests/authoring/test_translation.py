import pytest
import yaml

from monitor.authoring.plan import ExpectedResult, Scenario, Unusable, flow_text
from monitor.authoring.translation import plain_steps, translate


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("Log in with valid credentials", "login:"),
        ("Open /orders?page=2", "goto: /orders?page=2"),
        ("Navigate to the Settings page", "click: Settings"),
        ("Click Sign in", "click: Sign in"),
        ("Click Add to cart", "click: Add to cart"),
        ('Click "Terms and conditions" in the footer', "click: Terms and conditions"),
        ('Click Edit in the row "March"', "click: {text: Edit, within: March}"),
        ("Press Save", "click: Save"),
        ("Press the Enter key", "press: Enter"),
        ("Fill Name with Ada", "fill: {Name: Ada}"),
        ("Fill in First name with Ada Lovelace", "fill: {First name: Ada Lovelace}"),
        ("Fill Title with note-{{ run_id }}", "fill: {Title: 'note-{{ run_id }}'}"),
        ('Type "rock in Rio" into the Search box', "fill: {Search: rock in Rio}"),
        ("Choose Dark from the Theme dropdown", "select: {Theme: Dark}"),
        ("Check the Remember me checkbox", "tick: Remember me"),
        ("Upload files/cat.png to Photo", "upload: {Photo: files/cat.png}"),
        ("Download Invoice", "download: Invoice"),
        ('Ask "Is it raining, and where?"', "chat: {messages: ['Is it raining, and where?']}"),
        ("Fill Name with Ada, then click Save", "fill: {Name: Ada}\n- click: Save"),
    ],
)
def test_a_plain_step_needs_no_model(line, steps):
    assert plain_steps(line) == yaml.safe_load(f"- {steps}")


@pytest.mark.parametrize(
    "line",
    [
        "Sign in with a wrong password",
        "Open the latest invoice",
        "Click the first result",
        "Click Save if it is there",
        "Fill Name with a unique name",
        "Add a group",
    ],
)
def test_a_step_that_describes_is_not_guessed_at(line):
    assert plain_steps(line) is None


def checks(*results, steps=("Click A",)):
    return translate(Scenario("", steps=list(steps), expected=[ExpectedResult(text) for text in results])).steps


@pytest.mark.parametrize(
    ("result", "expect"),
    [
        ('A message saying "Not saved" appears', "Not saved"),
        ('The page shows "Paid" and "Due"', ["Paid", "Due"]),
        ('It shows "Saved" but not "Error"', {"text": "Saved", "no_text": "Error"}),
        ("The page doesn't show 'Error'", {"no_text": "Error"}),
        ('"Loading" disappears', {"no_text": "Loading"}),
        ("The URL is /orders/12", {"url": "/orders/12"}),
        ('The page title contains "Orders"', {"title": "Orders"}),
    ],
)
def test_quoted_text_becomes_an_expect(result, expect):
    assert checks(result)[1:] == [{"expect": expect}]


@pytest.mark.parametrize(
    "result",
    [
        "The invoice looks right",
        'The "Save" button is disabled',
        'It shows "Paid" or "Due"',
        '"A" and "B" are gone',
        'It shows "Saved" and the list is longer',
        'It shows "Paid" and/or a receipt',
    ],
)
def test_a_result_that_text_alone_would_weaken_is_judged_word_for_word(result):
    assert checks(result)[1:] == [{"judge": result}]


def test_login_finds_its_own_form():
    steps = ["Open the login page", "Sign in with the monitor's username and password"]
    assert checks(steps=steps) == [{"login": None}]


def test_a_result_about_a_reply_is_held_against_that_reply():
    steps = checks("The assistant replies", 'The reply contains "Paris"', steps=['Send "Capital of France?"'])
    assert steps == [{"chat": {"messages": [{"say": "Capital of France?", "expect": "Paris"}]}}]


def test_a_reply_is_held_against_the_last_message_and_the_scenario_is_left_as_it_was():
    chat = {"chat": {"messages": ["Hi", "Capital of France?"]}}
    assert checks({"expect": "Online"}, {"reply": "Paris"}, steps=[chat]) == [
        {"chat": {"messages": ["Hi", {"say": "Capital of France?", "expect": "Paris"}]}},
        {"expect": "Online"},
    ]
    assert chat == {"chat": {"messages": ["Hi", "Capital of France?"]}}


def test_a_reply_needs_a_message():
    with pytest.raises(Unusable, match="must follow"):
        checks({"reply": "Paris"}, steps=[{"chat": None}])


def test_results_are_joined_only_where_that_means_the_same():
    either = [{"expect": {"any": ["A", "B"]}}, {"expect": {"any": ["C", "D"]}}]
    steps = checks({"expect": "Paid"}, 'The address contains "/billing"', *either)
    assert steps[1:] == [{"expect": {"text": "Paid", "url": "/billing"}}, *either]


def test_secrets_are_taken_from_labels_and_values_but_not_from_verbs_or_options():
    scenario = Scenario("", steps=[{"click": {"text": "a"}}, {"fill": {"b": "c"}}]).with_texts(str.upper)
    assert scenario.steps == [{"click": {"text": "A"}}, {"fill": {"B": "C"}}]


def test_a_flow_reads_as_a_person_would_write_it_and_its_texts_stay_text():
    awkward = ["no", "a: b", "#1", "{{ run_id }}", "two\nlines", "[x]"]
    steps = [{"login": None}, {"fill": {"Name": "Ada"}}, {"expect": awkward}]
    text = flow_text({"profile": "shop"}, steps, [{"click": "Undo"}])
    assert text.startswith("profile: shop\nsteps:\n  - login\n  - fill: {Name: Ada}\n")
    assert yaml.safe_load(text) == {"profile": "shop", "steps": ["login", *steps[1:]], "cleanup": [{"click": "Undo"}]}
