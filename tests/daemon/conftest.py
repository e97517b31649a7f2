import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a file of a project that starts with one profile."""

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    write("profiles/acme.yaml", "url: https://chat.example.com")
    return write
