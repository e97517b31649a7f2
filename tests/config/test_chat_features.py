import pytest

from monitor.config.errors import ConfigError
from monitor.config.project import load_project


@pytest.fixture
def load(tmp_path):
    for folder in ("flows", "profiles"):
        (tmp_path / folder).mkdir()
    (tmp_path / "profiles/site.yaml").write_text("url: https://shop.test\n")
    (tmp_path / "terms.pdf").write_text("Terms")

    def load(options):
        (tmp_path / "flows/chat.yaml").write_text(f"profile: site\nsteps:\n  - chat: {{{options}}}\n")
        return load_project(tmp_path).flows["chat"].steps[0]

    return load


@pytest.mark.parametrize(
    ("written", "value"), {"true": True, "Yes": True, "off": False, "terms.pdf": "terms.pdf"}.items()
)
def test_attach_is_a_switch_or_a_path(load, written, value):
    assert load(f"attach: {written}, messages: [Hi]").attach == value


@pytest.mark.parametrize(
    ("options", "message"),
    {
        "api: /chat, attach: true": "`attach` needs the chat's page",
        "api: /chat, history: true": "`history` needs the chat's page",
        "attach: terms.pdf": "`attach` with a path needs `messages`",
        "attach: [a.pdf, b.pdf]": "expected true, false or the path of one file",
        "attach: other.pdf, messages: [Hi]": "there is no file other.pdf",
        "memory: 3 turns": "expected true or false",
    }.items(),
)
def test_what_makes_no_sense_is_refused_by_name(load, options, message):
    with pytest.raises(ConfigError, match=f"flows/chat.yaml:3: .*{message}"):
        load(options)
