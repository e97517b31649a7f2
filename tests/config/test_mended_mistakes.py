"""The mistakes that are listed are those of today's files, whichever earlier versions stay in use."""

import pytest

from monitor.config.live_project import LiveProject

GOOD = {
    "synthmon.yaml": "retries: 1",
    "profiles/acme.yaml": "url: https://chat.example.com\nvars: {plan: Pro}",
    "flows/part.yaml": "profile: acme\nsteps: [expect: Hello]",
    "flows/chat.yaml": "profile: acme\nsteps: [use: part, expect: '{{ plan }}']",
    "flows/far.yaml": "profile: acme\nsteps: [chat]",
}
FAR = "profile: acme\nlocations: [north]\nsteps: [chat]"


@pytest.mark.parametrize(
    ("mistake", "word", "file", "mended_but_for_another"),
    [
        ({"flows/far.yaml": "profile: amce\nsteps: [chat]"}, "amce", "flows/far.yaml", "profile: acme\nsteps: [caht]"),
        ({"flows/far.yaml": "profile: amce\nsteps: [chat]"}, "amce", "flows/far.yaml", "steps: [caht]"),
        ({"flows/part.yaml": "profile: acme\nsteps: [use: gone]"}, "gone", "flows/part.yaml", "steps: [unclosed"),
        ({"profiles/acme.yaml": "url: https://a.example"}, "plan", "profiles/acme.yaml", "ulr: x\nvars: {plan: Pro}"),
        ({"synthmon.yaml": "status_page: {services: {Chat: caht}}"}, "caht", "synthmon.yaml", "retries: many"),
        (
            {"flows/far.yaml": FAR},
            "other locations",
            "synthmon.yaml",
            "retries: many\ntemporal: {address: 'localhost:7233'}",
        ),
    ],
)
def test_a_mended_mistake_goes_while_the_file_has_another(tmp_path, mistake, word, file, mended_but_for_another):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)

    write(GOOD)
    live = LiveProject(tmp_path)
    write(mistake)
    live.reload()
    assert any(word in problem.message for problem in live.problems)
    write({file: mended_but_for_another})
    live.reload()
    assert [problem.file for problem in live.problems if problem.file != file or word in problem.message] == []
    assert len(live.problems) >= 1 and {check.name for check in live.checks} == {"chat/acme", "far/acme", "part/acme"}
    assert not any("no profile" in problem.message for problem in live.problems)
