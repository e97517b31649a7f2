"""The list of subcommands. Some take seconds to import, so each is loaded only when it is called."""

from collections.abc import Callable
from typing import NamedTuple

Command = Callable[..., None]
Loader = Callable[[], Command]


class Listed(NamedTuple):
    summary: str  # its line in `--help`
    load: Loader


COMMANDS: dict[str, Listed] = {}


def _listed(name: str, summary: str) -> Callable[[Loader], Loader]:
    return lambda load: COMMANDS.setdefault(name, Listed(summary, load)).load


@_listed("demo", "See a check learn, replay, heal and catch an outage on a bundled site.")
def _demo() -> Command:
    from monitor.cli.demo import command

    return command


@_listed("init", "Start a project for the site at URL.")
def _init() -> Command:
    from monitor.cli.init import command

    return command


@_listed("validate", "Check every file, and print each schedule.")
def _validate() -> Command:
    from monitor.cli.validate import command

    return command


@_listed("run", "Run flows now.")
def _run() -> Command:
    from monitor.cli.run import command

    return command


@_listed("daemon", "Run flows on their schedules.")
def _daemon() -> Command:
    from monitor.cli.daemon import command

    return command


@_listed("up", "Run the daemon, the watcher and the dashboard, and keep them running.")
def _up() -> Command:
    from monitor.cli.up import command

    return command


@_listed("worker", "Make another location's attempts, taking them from Temporal.")
def _worker() -> Command:
    from monitor.cli.worker import command

    return command


@_listed("deploy", "Put the project on an EC2 instance, or ship its changes there.")
def _deploy() -> Command:
    from monitor.cli.deploy import command

    return command


@_listed("status", "Show how each check stands, and whether the daemon and the watcher are alive.")
def _status() -> Command:
    from monitor.cli.status import command

    return command


@_listed("history", "List past runs, newest first.")
def _history() -> Command:
    from monitor.cli.history import command

    return command


@_listed("show", "Show one run: its steps, what was seen, and its evidence.")
def _show() -> Command:
    from monitor.cli.show import command

    return command


@_listed("stats", "Sum up uptime, the error budget, timings, heals and tokens.")
def _stats() -> Command:
    from monitor.cli.stats import command

    return command


@_listed("heals", "Review what was healed: list, show, approve, reject, revert.")
def _heals() -> Command:
    from monitor.cli.heals import command

    return command


@_listed("accept", "Take what made a check degraded as normal: new errors on its pages, or a changed reply.")
def _accept() -> Command:
    from monitor.cli.accept import command

    return command


@_listed("watch", "Send alerts and upload evidence.")
def _watch() -> Command:
    from monitor.cli.watch import command

    return command


@_listed("serve", "Serve the dashboard, /metrics and /healthz.")
def _serve() -> Command:
    from monitor.cli.serve import command

    return command


@_listed("doctor", "Try the browser, the secrets, the model and each alert destination.")
def _doctor() -> Command:
    from monitor.cli.doctor import command

    return command


@_listed("ack", "Take on an open incident, and stop its reminders.")
def _ack() -> Command:
    from monitor.cli.ack import command

    return command


@_listed("why", "Say what was sent about a check and to whom, and what kept the rest back.")
def _why() -> Command:
    from monitor.cli.why import command

    return command


@_listed("mute", "Hold notices for a while: of a check, a flow, a profile, a tag or everything.")
def _mute() -> Command:
    from monitor.cli.mute import command

    return command


@_listed("unmute", "Let notices through again.")
def _unmute() -> Command:
    from monitor.cli.unmute import command

    return command


@_listed("status-page", "Write a public status page as static files.")
def _status_page() -> Command:
    from monitor.cli.status_page import command

    return command


@_listed("passkey", "Add a passkey to a profile's account, and keep it in .env.")
def _passkey() -> Command:
    from monitor.cli.passkey import command

    return command


@_listed("plan", "Explore a site, and write a plan of what to check.")
def _plan() -> Command:
    from monitor.cli.plan import command

    return command


@_listed("generate", "Turn a plan into flows that have passed on the live site.")
def _generate() -> Command:
    from monitor.cli.generate import command

    return command


@_listed("export", "Write a flow's learned script as a pytest and Selenium file.")
def _export() -> Command:
    from monitor.cli.export import command

    return command


@_listed("eval", "Compare models on bundled scenarios whose truth is known.")
def _eval() -> Command:
    from monitor.cli.eval import command

    return command


@_listed("schema", "Print the JSON Schema of flows, profiles or settings.")
def _schema() -> Command:
    from monitor.cli.schema import command

    return command
