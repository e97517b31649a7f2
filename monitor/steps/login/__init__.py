"""The `login` step and its options.

`graph` tries a shared session and then the form, each on the `login` subgraph. `plan` and `passwordless` say what to
do next, `mail` reads a code or a link, and `rules` judges how it went.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import Field

from monitor.domain.values import Text
from monitor.engine.step import Account, Expectation, Form, Step
from monitor.steps.options import ExpectOptions, StepOptions

if TYPE_CHECKING:
    from monitor.engine.step_run import StepRun


class LoginOptions(StepOptions):
    hint: Text | None = Field(default=None, description="Advice for the model, if it is asked to help with signing in.")
    expect: ExpectOptions | None = Field(default=None, description="What the signed-in page must show.")

    def values(self) -> tuple[Any, ...]:
        return self.hint, self.expect.build() if self.expect else None


@dataclass(frozen=True, kw_only=True)
class Login(Step):
    """Sign in with the profile's account."""

    hint: str | None = None
    expect: Expectation | None = None

    written_as = Form(LoginOptions, LoginOptions.values)
    node = "login"
    signs_in = can_be_skipped = True

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        if not profile.can_sign_in:
            yield f"profile `{profile.name}` has no account; add `username` and `password` to it"

    def run(self, step_run: "StepRun") -> None:
        from monitor.steps.login.graph import run_login  # LangGraph is slow to load

        run_login(self, step_run)
