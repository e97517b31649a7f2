"""The watcher's pipeline on a simulated clock, with no database, so that months can be played in seconds."""

from monitor.alerts import notifications, watcher
from monitor.alerts.context import Context, Jobs
from monitor.alerts.delivery import Delivery
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.routing import Routes
from monitor.cli.demo import NoticeCollector
from monitor.store.home import Home
from monitor.store.incidents import AlertState


class Desk:
    def __init__(self, root, files):
        """`files` are the project's, by their paths."""
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        self.files, self.inbox, self.state = ProjectFiles(root), NoticeCollector(), AlertState()
        assert self.files.problems == []
        self._routes, self._home = Routes(self.files, only=self.inbox), Home(root / ".synthmon")

    def watch(self, now, results=(), *, can_wait=False, pauses=None, acks=()):
        """The notices of one pass."""
        context = Context(self.state, self.files, self._routes, now, can_wait, pauses or {})
        watcher.take_acks(context, acks)
        watcher.take_results(context, results)
        watcher.follow_clock(context)
        notifications.notify(context)
        jobs = Jobs(now)
        delivery = Delivery(self._home, jobs)
        while self.state.pending and (delivery.deliver(context) or jobs.running):
            jobs.wait(60)
            jobs.finish(context)
            assert jobs.failing == {}
        self.state.ended, self.state.closed, self.state.settled = [], [], []
        return self.inbox.collect()
