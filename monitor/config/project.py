"""A project's folder, loaded, and the checks in it."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, InstanceOf

from monitor.config.document import Source, read_document
from monitor.config.envfile import environment
from monitor.config.errors import ConfigError, Problem, collecting
from monitor.config.files import FlowFile, find_settings, load_settings
from monitor.config.flow import Flow
from monitor.config.last_good import LastGood
from monitor.config.linking import link_flow
from monitor.config.profile import Profile
from monitor.config.settings import Settings
from monitor.domain.options import ConfigModel, suggest
from monitor.domain.result import check_name
from monitor.domain.site import Site
from monitor.domain.values import HealChoice, name_of
from monitor.domain.verdict import PilotChoice


class Check(ConfigModel):
    """One flow with one profile and one set of `for_each` values."""

    flow: Flow
    profile: Profile
    vars: dict[str, str] = {}
    pilot: PilotChoice = "auto"
    heal: HealChoice = "auto"
    retries: int = 1
    pause: bool = False

    @property
    def name(self) -> str:
        return check_name(self.flow.name, self.profile.name, self.vars)

    @property
    def needs_model(self) -> bool:
        return self.pilot == "model" or self.flow.has_model_steps

    def signs_in_at(self, site: Site) -> bool:
        """Whether it uses the account, and so never runs beside its other checks, or at two locations at once."""
        return site.account_name is not None and self.flow.may_sign_in


class Project(ConfigModel):
    root: Path
    home: Path
    settings: Settings
    profiles: dict[str, Profile]
    flows: dict[str, Flow]
    # By flow: the last good version of each profile that has been edited so that it no longer fits that flow.
    earlier_profiles: dict[str, dict[str, Profile]] = Field(default={}, repr=False)
    # Where things were written, for messages.
    settings_source: InstanceOf[Source] = Field(default=Source("synthmon.yaml"), repr=False)
    profile_sources: dict[str, InstanceOf[Source]] = Field(default={}, repr=False)
    flow_files: dict[str, InstanceOf[FlowFile]] = Field(default={}, repr=False)

    @property
    def needs_model(self) -> bool:
        flows = self.flows.values()
        return any((flow.pilot or self.settings.pilot) == "model" or flow.has_model_steps for flow in flows)

    def checks(self, flows: Sequence[str] = (), profile: str | None = None) -> list[Check]:
        """Returns the checks of these flows, or of all. Raises ConfigError.

        `profile` narrows them to its own. When none of them lists it, or they were named, it replaces theirs.
        """
        names = list(dict.fromkeys(map(name_of, flows)))
        only = name_of(profile) if profile else ""
        self._require(names, only)
        listing = [name for name, flow in self.flows.items() if only in flow.profile] if only else []
        chosen, problems = [], list[Problem]()
        for name in names or listing or self.flows:
            with collecting(problems):
                flow = self.flows[name]
                if only and only not in flow.profile:
                    flow = link_flow(name, self.flow_files, self.profiles, self.root, only)
                for account in [only] if only else flow.profile:
                    fitting = self.earlier_profiles.get(name, {}).get(account) or self.profiles[account]
                    chosen += [self.check_of(flow, fitting, values) for values in flow.combinations()]
        if problems:
            raise ConfigError(problems)
        return chosen

    def tagged(self, checks: Sequence[Check], tags: Sequence[str]) -> list[Check]:
        """Keeps the checks with any of the tags. Raises ConfigError, since running none must not look like a pass."""
        wanted = tags_in(tags)
        known = sorted({tag for flow in self.flows.values() for tag in flow.tags})
        if unknown := sorted(wanted.difference(known)):
            fix = suggest(unknown[0], known) if known else "add it to a flow's `tags`"
            raise ConfigError([Problem(f"no flow has the tag `{unknown[0]}`; {fix}")])
        chosen = [check for check in checks if wanted.intersection(check.flow.tags)]
        if checks and not chosen:
            raise ConfigError([Problem(f"none of the chosen flows has the tag `{min(wanted)}`; choose others")])
        return chosen

    def _require(self, flows: list[str], profile: str) -> None:
        if not self.flows:
            fix = "run `synthmon init URL` to start a project, or pass --project DIR"
            raise ConfigError([Problem(f"there are no flows in {self.root / 'flows'}; {fix}")])
        unknown = [("flow", name, list(self.flows)) for name in flows if name not in self.flows]
        if profile and profile not in self.profiles:
            unknown.append(("profile", profile, list(self.profiles)))
        if unknown:
            raise ConfigError(
                Problem(f"no {kind} is named `{name}`; {suggest(name, of)}") for kind, name, of in unknown
            )

    def check_of(self, flow: Flow, profile: Profile, values: dict[str, str]) -> Check:
        return Check.model_construct(
            flow=flow,
            profile=profile,
            vars=values,
            pilot=flow.pilot or self.settings.pilot,
            heal=flow.heal or self.settings.heal,
            retries=self.settings.retries if flow.retries is None else flow.retries,
        )


def tags_in(typed: Sequence[str]) -> set[str]:
    return {tag.strip().lower() for written in typed for tag in written.split(",")}


def home_of(root: Path) -> Path:
    """Returns the project's state folder. Raises SecretUnavailable when `.env` cannot be read."""
    return root / Path(environment(root).get("SYNTHMON_HOME") or ".synthmon").expanduser()


def require_folder(root: Path) -> None:
    """Raises ConfigError."""
    if not root.is_dir():
        raise ConfigError([Problem(f"{root} is not a folder; pass the project's folder to --project")])


def load_settings_alone(root: Path) -> tuple[Settings, Source]:
    """Loads the settings for a worker, which needs no flows or profiles. Raises ConfigError."""
    problems: list[Problem] = []
    path = find_settings(root, problems)
    if problems:
        raise ConfigError(problems)
    if not path:
        return Settings.defaults(), Source("synthmon.yaml")
    document = read_document(path, root)
    return load_settings(document, root), document.source


def project_of(files: LastGood, home: Path) -> Project:
    """Returns as much of the project as can run."""
    profiles = {name: profile for name, profile in files.profiles.items() if profile}
    flows = {
        name: flow.model_copy(update={"profile": usable})
        for name, flow in files.flows.items()
        if (usable := tuple(profile for profile in flow.profile if profile in profiles))
    }
    # Its parts are checked already, and building a validator for the whole would slow every command's start.
    return Project.model_construct(
        root=files.root,
        home=home,
        settings=files.settings,
        profiles=profiles,
        flows=flows,
        earlier_profiles=files.earlier_profiles,
        settings_source=files.settings_source,
        profile_sources=dict(files.profile_sources),
        flow_files=files.flow_files,
    )


def load_project(root: Path) -> Project:
    """Loads a project that has no mistakes, or raises ConfigError with every mistake in every file."""
    require_folder(root.absolute())
    files = LastGood(root.absolute())
    if files.problems:
        raise ConfigError(files.problems)
    return project_of(files, home_of(files.root))


def load_around_mistakes(root: Path) -> tuple[Project, LastGood]:
    """Loads the flows and profiles that are sound. Raises ConfigError if the settings or `.env` are not."""
    require_folder(root.absolute())
    files = LastGood(root.absolute())
    if not files.settings_were_good or any(not problem.file for problem in files.problems):
        raise ConfigError(files.problems)
    return project_of(files, home_of(files.root)), files
