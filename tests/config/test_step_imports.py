import subprocess
import sys

SLOW_TO_LOAD = {"langgraph", "langchain_core", "selenium", "httpx2", "jmespath", "selectolax"}


def test_every_step_loads_without_the_slow_libraries():
    code = "import sys; from monitor.steps import STEPS, step_class; list(map(step_class, STEPS)); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "monitor.steps.capture" in loaded
    assert loaded & SLOW_TO_LOAD == set()


def test_a_flow_loads_all_of_its_own_steps_and_no_others():
    code = "import sys; from monitor import steps; steps.load_for([steps.step_class('login')(name='')])"
    loaded = set(subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split())
    assert {"monitor.engine.loop", "monitor.steps.login.graph"} <= loaded
    assert "monitor.steps.chat.graph" not in loaded


def test_help_and_up_load_no_models():
    code = "import sys; from monitor.cli import app, up; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "monitor.cli.up" in loaded and "pydantic" not in loaded
