from monitor.domain.script import Effect, StepScript
from monitor.engine.rules import Observation
from monitor.steps.do import effect_missing
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look, request, text

ARCHIVE = control("Archive")
SCRIPT = StepScript(step="do", key="k", effect=Effect(shown=("Archived",), requests=("POST /api/archive",)))


def archiving(shown, *requests):
    action = click(ARCHIVE, look(ARCHIVE))
    return Observation(page=look(text(shown)), interactions=[action], requests=requests, script=SCRIPT)


CASES = [
    Case(effect_missing, fires=archiving("Archived"), quiet=archiving("Put away", request("POST /api/archive"))),
]
