import pytest

from monitor.authoring.requirements import Requirement, from_html, read_requirements


@pytest.mark.parametrize(
    "page",
    [
        '# Orders\nIt shows "Open". It loads.',
        "Orders\r\n======\r\n\r\n    • It shows\r\n      **Open**.\r\n    • It *loads*.",
        from_html('<h2>Orders</h2><ul><li>It shows "Open".</li><li><p>It loads.</p></li></ul>'),
    ],
)
def test_a_page_reads_the_same_however_it_is_written(page):
    assert read_requirements(page) == [Requirement("Orders", 'It shows "Open"'), Requirement("Orders", "It loads")]


def test_the_text_of_a_saved_page_opens_no_comment():
    page = from_html("<p>It shows &lt;!-- as text</p><p>It loads</p>")
    assert [one.text for one in read_requirements(page)] == ["It shows <!-- as text", "It loads"]
