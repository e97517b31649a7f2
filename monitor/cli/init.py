"""`synthmon init` looks at a site, writes the flows that fit it, and runs them for a first verdict."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from monitor.authoring.first_flows import GUESSED_CHAT, SIGN_IN, SiteFiles, flows_for, profile_name
from monitor.authoring.plan import Unusable, flow_text, load_draft
from monitor.authoring.services import AuthoringServices
from monitor.authoring.survey import Survey, look_as_visitor, look_signed_in
from monitor.cli.common import ProjectOption, printable, project_root, refuse, unwind_on_sigterm
from monitor.cli.progress import StepPrinter
from monitor.config.envfile import add_variables, environment
from monitor.config.last_good import LastGood
from monitor.config.profile import Profile
from monitor.config.project import Project, home_of, project_of
from monitor.config.starter import account_variables, write_project_files
from monitor.domain.text import listed
from monitor.domain.values import typed_site_url
from monitor.domain.verdict import Cause, Finding, Verdict, exit_code
from monitor.engine.attempt import Attempt
from monitor.runner.job import NotRecorded
from monitor.runner.pool import Pool
from monitor.runner.runner import Runner
from monitor.store.home import STORAGE_ERRORS

_NO_ACCOUNT = dict.fromkeys(("username", "password", "totp_secret", "passkey", "mailbox", "session"))
_NO_ANSWER = (Cause.UNREACHABLE, Cause.NO_SUCH_NAME, Cause.BAD_CERTIFICATE)  # the profile may lack a proxy or a CA
_LOOKING_SECONDS = 60  # on top of a flow's time, since a chat behind a launcher is tried too


def init_command(
    url: Annotated[str, typer.Argument(metavar="URL", help="The site, such as https://chat.example.com.")],
    project: ProjectOption = None,
) -> None:
    """Look at a site, write flows for it, and run them. It sends no alert, and overwrites no file of yours.

    The flows that it can write are `home`, `sign-in`, `chat` and `api`. If the site has a sign-in form and you are at a
    terminal, it asks for an account. With no terminal and no account, it checks only a public page, with a
    second profile named PROFILE-visitor.

    The exit codes are those of `run`. It exits 0 if it wrote files and ran nothing.
    """
    root = project_root(project)
    try:
        url = typed_site_url(url)
    except ValueError as error:
        refuse(f"URL: {error}")
    unwind_on_sigterm()
    try:
        root.mkdir(parents=True, exist_ok=True)
        with closing(Pool(1)) as pool, closing(StepPrinter()) as printer:
            code = _Start(SiteFiles(root, profile_name(root, url), url), project, pool, printer).go()
    except OSError as error:
        refuse(f"cannot write {error.filename} ({error.strerror}); choose another folder with --project")
    except STORAGE_ERRORS as error:
        refuse(f"cannot write: {error}")
    raise typer.Exit(code)


def _has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _say(text: str) -> None:
    typer.echo("\n".join(map(printable, text.split("\n"))))


class _Start:
    """One `init`, from the first look to the advice at its end."""

    def __init__(self, files: SiteFiles, option: Path | None, pool: Pool, printer: StepPrinter) -> None:
        self.files, self.root, self.name = files, files.root, files.profile
        self.pool, self.printer = pool, printer
        self.url = files.url  # or that of the site's profile, if it has one already
        self.folder = option or Path()
        self.where = f" --project {shlex.quote(str(option))}" if option else ""
        self.again = f"  synthmon init {shlex.quote(files.url)}{self.where}"
        self.variables = dict(zip(("username", "password"), account_variables(self.name), strict=True))

    def go(self) -> int:
        """Returns the exit code."""
        for file, outcome in write_project_files(self.root, self.name).items():
            typer.echo(f"{outcome:<8}{file}")
        try:
            profile = self._profile()
            self.url = profile.url
            _say(f"\nLooking at {self.url}" + ("" if self.files.is_new else f", the url in {self._profile_file}"))
            visitor = self._look(look_as_visitor, profile.model_copy(update=_NO_ACCOUNT))
            if visitor.seen:
                return self._fit(profile, visitor)
            assert visitor.finding
            if visitor.finding.cause.verdict != Verdict.INCONCLUSIVE and visitor.finding.cause not in _NO_ANSWER:
                return self._site_fails(visitor.finding)
            why = f"The site could not be looked at ({visitor.finding.cause}). {visitor.finding.description}"
            why += f"\n{self._advice(visitor.finding)}"
        except Unusable as error:
            why = str(error)
        self._guess()
        _say(f"\n{why}\n\nNothing was checked. Once that is fixed, finish with:\n{self.again}")
        if missing := self._missing(None):
            _say(f"If the site has a sign-in, it asks for the account, or reads {listed(missing)} from {self._env}.")
        return 0

    def _site_fails(self, finding: Finding) -> int:
        """A broken site shows nothing of which flows would fit it, so it gets none."""
        _say(f"\n{finding.cause.verdict.upper()} ({finding.cause}) at opening the site\n  {finding.description}")
        _say(f"{self._advice(finding)}\n\nNo flow was written. Once that is fixed, finish with:\n{self.again}")
        return exit_code([finding.cause.verdict])

    def _fit(self, profile: Profile, visitor: Survey) -> int:
        is_unset = len(self._missing(profile)) == len(self.variables)
        has_account = bool(profile.username or profile.password or profile.passkey)
        if not visitor.offers_sign_in or (not has_account and not visitor.shows_form):
            return self._finish(visitor, None, has_account=has_account and not is_unset)
        if not has_account:
            lines = [f"{key}: ${{{name}}}" for key, name in self.variables.items()]
            _say(f"\nThe site asks for a sign-in. Give {self._profile_file} an account:\n  " + "\n  ".join(lines))
            _say(f"Nothing was checked. Then finish with:\n{self.again}")
            return 0
        typed = self._ask(self._missing(profile), may_skip=not visitor.shows_form) if _has_terminal() else {}
        if typed is None:
            return self._finish(visitor, None, has_account=False)
        if missing := [name for name in self._missing(profile) if name not in typed]:
            return self._wait_for_account(visitor, missing)
        given = {key: typed[name].replace("${", "$${") for key, name in self.variables.items() if name in typed}
        inside = self._look(look_signed_in, profile.model_copy(update=given))
        if typed and not inside.was_refused:  # a refused password would be tried again at the next `init`
            add_variables(self.root, typed)
            typer.echo(f"{'saved':<8}the account in .env")
        return self._finish(visitor, inside, has_account=True) if inside.seen else self._not_let_in(inside, typed)

    def _finish(self, visitor: Survey, inside: Survey | None, *, has_account: bool) -> int:
        flows = flows_for(visitor, inside, self.url)
        typer.echo()
        guessed_wrong = not (inside and inside.has_chat)
        self._tell(self.files.take_back_guesses(chat=guessed_wrong, account=not has_account))
        self._tell([self.files.write_profile(self.name, has_account=has_account), *map(self.files.write_flow, flows)])
        if visitor.offers_sign_in and not inside:
            _say(f"The sign-in is not checked. For that, give {self._profile_file} an account, and run `init` again.")
        if not visitor.json and not any(flow.name == "chat" for flow in flows):
            kept = self.files.chat_flow
            _say("No chat was found" + (f", so the flow `{kept}` was not run, and may fail." if kept else "."))
        code = self._run()
        if code:
            _say(f"\nTo try again:\n  synthmon run {' '.join(self.files.names)}{self.where}")
            return code
        _say(f"\nNext:\n  synthmon up{self.where}  # keeps checking, with a dashboard")
        if not visitor.json:
            _say(f"  synthmon try {self.name}{self.where}  # writes a longer flow, step by step")
            _say(f"  synthmon plan {self.name}{self.where}  # finds more pages to check")
        return code

    def _wait_for_account(self, visitor: Survey, missing: list[str]) -> int:
        files, code = self.files, 0
        self._guess()
        if not visitor.shows_form:
            files.names.clear()
            self._tell([files.write_profile(files.visitor_profile, has_account=False)] if files.is_new else [])
            if files.visitor_profile in self._project().profiles:
                self._tell([files.write_flow(flows_for(visitor, None, self.url)[0], files.visitor_profile)])
                code = self._run()
        _say(f"\nThe site has a sign-in, which is not checked yet. Set {listed(missing)} in {self._env}")
        _say(f"or in the environment, then finish with:\n{self.again}")
        return code

    def _not_let_in(self, inside: Survey, typed: dict[str, str]) -> int:
        assert inside.finding
        finding = inside.finding
        self._guess()
        self._tell([self.files.write_flow(SIGN_IN)])
        _say(f"\n{finding.cause.verdict.upper()} ({finding.cause}) at signing in\n  {finding.description}")
        if not inside.was_refused:
            _say(f"{self._advice(finding)}\n\nOnce that is fixed, finish with:")
        elif typed:
            _say("\nThe account was tried once, and was not saved. To give it again:")
        else:
            _say(f"\nThe account was tried once. Correct it in {self._env} or the environment, then finish with:")
        _say(self.again)
        return exit_code([finding.cause.verdict])

    def _guess(self) -> None:
        """Writes the files of the usual site, one with an account and a chat, unless the site has flows already."""
        typer.echo()
        self._tell([self.files.write_profile(self.name, has_account=True)])
        if self.files.is_new:
            self._tell([self.files.write_flow(GUESSED_CHAT)])
            _say("That flow is a guess. The next `init` removes it if the site has no chat.")

    def _advice(self, finding: Finding) -> str:
        if "ERR_CERT_AUTHORITY" in finding.description:
            return (
                "If your own certificate authority signed the certificate, name its PEM file under `ca` in "
                f"{self._profile_file}."
            )
        if finding.cause.verdict == Verdict.INCONCLUSIVE and finding.cause != Cause.UNSUPPORTED_LOGIN:
            return f"The trouble may be on this machine; try `synthmon doctor{self.where}`."
        return f"Evidence: {self._evidence}"

    def _profile(self) -> Profile:
        """Returns the site's profile, or the one that it would get. Raises Unusable."""
        files = LastGood(self.root)
        own = {files.settings_source.file, ".env", *(f"profiles/{self.name}.{ending}" for ending in ("yaml", "yml"))}
        if problems := [str(problem) for problem in files.problems if problem.file in own]:
            raise Unusable("\n".join(problems))
        keys = {key: f"${{{name}}}" for key, name in self.variables.items()}
        new = Profile.model_validate({"url": self.files.url.replace("${", "$${"), **keys})
        return files.profiles.get(self.name) or new.model_copy(update={"name": self.name})

    def _missing(self, profile: Profile | None) -> list[str]:
        """Returns the account's variables that are not set. A profile that was edited may have no use for them."""
        used = [name for key, name in self.variables.items() if not profile or getattr(profile, key) == f"${{{name}}}"]
        return [name for name in used if not environment(self.root).get(name)]

    def _ask(self, missing: list[str], *, may_skip: bool) -> dict[str, str] | None:
        """Returns the answers if all were given, and None if the user wants no account."""
        if missing:
            _say(f"\nThe site has a sign-in. Give the monitor an account of its own; it is kept in {self._env}.")
            _say(f"With no answer, {'only the public page is checked' if may_skip else 'you can set it later'}.")
        typed = {}
        for key, name in self.variables.items():
            if name in missing:
                answer = typer.prompt(key.capitalize(), default="", show_default=False, hide_input=key == "password")
                if not answer.strip():
                    return None if may_skip and key == "username" else {}
                typed[name] = answer if key == "password" else answer.strip()
        return typed

    def _look(self, procedure: Callable[[Attempt], Survey], profile: Profile) -> Survey:
        """Raises Unusable."""
        project = self._project()
        project = project.model_copy(update={"profiles": project.profiles | {self.name: profile}})
        services = AuthoringServices(project, self.name, self.pool, self.printer)
        flow = load_draft(".init", flow_text({"profile": self.name}, [{"goto": "/"}], []), project)
        flow = flow.model_copy(update={"timeout": flow.timeout + _LOOKING_SECONDS})
        shutil.rmtree(self._evidence, ignore_errors=True)
        outcome = services.run_in_worker(procedure, flow, self._evidence)
        return outcome if isinstance(outcome, Survey) else Survey(**vars(outcome))

    def _run(self) -> int:
        project, verdicts = self._project(), []
        with Runner(project, alert=False, on_step=self.printer, on_retry=self.printer.retry, pool=self.pool) as runner:
            for name in self.files.names:
                typer.echo()
                if name not in project.flows:
                    refuse(f"The flow `{name}` has a mistake, which `synthmon validate{self.where}` shows.")
                for check in project.checks([name]):
                    if check.profile.name not in (self.name, self.files.visitor_profile):
                        continue
                    try:
                        result = runner.run(check)
                    except NotRecorded as error:
                        refuse(str(error))
                    self.printer.result(result, self.root)
                    verdicts.append(result.verdict)
                    if result.cause == Cause.LOGIN_REJECTED:  # the next flow would try the password again
                        return exit_code(verdicts)
        return exit_code(verdicts)

    def _project(self) -> Project:
        """Another site's broken file does not matter here."""
        return project_of(LastGood(self.root), home_of(self.root))

    def _tell(self, changes: Iterable[tuple[str, Path]]) -> None:
        for outcome, path in changes:
            typer.echo(f"{outcome:<8}{path.relative_to(self.root).as_posix()}")

    @property
    def _env(self) -> Path:
        return self.folder / ".env"

    @property
    def _profile_file(self) -> Path:
        return self.folder / "profiles" / f"{self.name}.yaml"

    @property
    def _evidence(self) -> Path:
        return home_of(self.root) / "authoring" / f"init-{self.name}"
