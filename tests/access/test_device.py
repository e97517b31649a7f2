import pytest
from PIL import Image

from tests.support.bench import outcome
from tests.support.pages import chat, page, with_login

FITS = "<meta name=viewport content='width=device-width'>"


@pytest.mark.parametrize(
    ("device", "size", "sees"),
    [
        ("Phone", (390, 844), "touch 390 coarse Mobile"),
        ("tablet", (820, 1180), "touch 820 coarse"),
        ("desktop", (1280, 860), "mouse 1280"),
    ],
)
def test_the_page_meets_that_screen_and_pointer(bench, device, size, sees):
    script = """$("button").onclick = (event) => say([event.pointerType, innerWidth, matchMedia("(pointer: coarse)").matches ? "coarse" : "", /Mobile/.exec(navigator.userAgent) ?? "", "end"].join(" "))"""
    bench.profile["device"] = device
    result = bench.run(
        f"- click: Go\n- expect: {sees} end",
        page(f"{FITS}<div style='height: 1500px'></div><button>Go</button>", script),
    )
    assert outcome(result) == "healthy"
    assert Image.open(bench.root / result.evidence_dir / result.steps[0].screenshot).size == size


@pytest.mark.parametrize("head", [FITS, ""], ids=["made for it", "shrunk"])
@pytest.mark.slow
def test_a_phone_signs_in_and_chats(bench, site, head):
    bench.profile["device"] = "phone"
    with_login(site, inside=chat(extra=f"{head}<a href=/logout>Sign out</a>"))
    result = bench.run("- login\n- chat: {rounds: 1}")
    assert outcome(result) == "healthy" and result.steps[1].box[2] <= 390
