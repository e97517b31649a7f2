"""`tcp`, and the rules on a connection that was accepted."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated

from pydantic import Field

from monitor.domain.values import Text
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.rules import proof, veto
from monitor.engine.step import Form
from monitor.engine.step_run import StepRun
from monitor.net import ports
from monitor.net.reach import NoAnswer
from monitor.steps.hosts import HostStep, address_of, read, readable_by, written_out
from monitor.steps.options import StepOptions


class TcpOptions(StepOptions):
    shorthand = "address"

    address: Annotated[Text, readable_by(address_of)] = Field(description="A host and a port: db.internal:5432.")
    may_close: bool = Field(
        default=False,
        description="`true` passes a port that accepts the connection and closes it without sending anything.",
    )


@dataclass(frozen=True, kw_only=True)
class Tcp(HostStep):
    """Check that a port accepts a connection. Nothing is sent."""

    host_and_port: str
    may_close: bool

    written_as = Form(TcpOptions, attrgetter("address", "may_close"), attrgetter("address"))

    def run(self, step_run: StepRun) -> None:
        from monitor.steps.request.sending import time_allowed  # the HTTP client is slow to load

        attempt, client = step_run.attempt, step_run.attempt.client
        address = read(address_of, self.host_and_port)
        place = attempt.vault.scrub(written_out(address))
        try:
            with client.recorded("TCP", f"tcp://{written_out(address)}"):
                step_run.timings = client.timings
                connection = ports.connect(address, time_allowed(step_run.timeout, attempt), client.timings)
        except NoAnswer as error:
            description = f"Could not reach {place}: {error}."
            raise StepFailed(Finding(Cause.UNREACHABLE, description, "a connection", str(error), place)) from None
        with connection:
            dropped = not self.may_close and ports.is_dropped(connection, (client.timings.connect_ms or 0) / 1000)
        step_run.conclude([connection_dropped, connection_accepted], Accepted(place, dropped))


@dataclass(frozen=True)
class Accepted:
    place: str
    dropped: bool


@veto
def connection_dropped(seen: Accepted) -> Finding | None:
    """The port closed the connection at once and sent nothing, as a proxy does when its backend is down."""
    description = (
        f"{seen.place} accepted the connection and closed it at once, as a proxy does when its backend is down. If "
        "this port always does that, set `may_close: true`."
    )
    finding = Finding(Cause.SERVER_ERROR, description, "a connection that stays open", "it was closed", seen.place)
    return finding if seen.dropped else None


@proof
def connection_accepted(seen: Accepted) -> str | None:
    """The port accepted a connection."""
    return None if seen.dropped else f"{seen.place} accepted a connection."
