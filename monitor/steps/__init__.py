"""Every kind of step. A new one is a file in this package, and a line in `STEPS`.

Loading a project imports these files, so each imports what it needs to run only inside `run`.
"""

from monitor.domain import steps
from monitor.steps.history import Back, Reload
from monitor.steps.hover import Hover

STEPS: tuple[type[steps.Step], ...] = (
    steps.Login,
    steps.Chat,
    steps.Goto,
    steps.Click,
    steps.Fill,
    steps.Select,
    steps.Tick,
    steps.Press,
    steps.Upload,
    steps.Download,
    steps.Do,
    steps.Expect,
    steps.Judge,
    Hover,
    Reload,
    Back,
    steps.Capture,
    steps.HttpRequest,
    steps.Certificate,
)
BY_VERB = {steps.verb_of(kind): kind for kind in STEPS}
