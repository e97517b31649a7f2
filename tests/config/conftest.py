import pytest

from monitor.config.errors import ConfigError
from monitor.config.project import load_project

PROFILE = "url: https://chat.example.com\nusername: ada\npassword: hunter2\n"
FLOW = "profile: acme\nsteps: [login, chat]\n"


@pytest.fixture(autouse=True)
def no_fallback_variables(monkeypatch):
    model = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL")
    for name in (*model, "SNS_TOPIC_ARN", "S3_BUCKET", "S3_PREFIX", "SYNTHMON_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def load(tmp_path):
    """Write a project and load it: profile `acme`, flow `chat`, and any other files by path."""

    def write_and_load(files=None, *, profile=PROFILE, flow=FLOW, settings=""):
        usual = {"profiles/acme.yaml": profile, "flows/chat.yaml": flow, "synthmon.yaml": settings}
        for name, content in (usual | (files or {})).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_project(tmp_path)

    return write_and_load


@pytest.fixture
def problems(load):
    def of(*args, **kwargs):
        with pytest.raises(ConfigError) as caught:
            load(*args, **kwargs)
        return [str(problem) for problem in caught.value.problems]

    return of
