"""The graph behind `synthmon generate`: each scenario goes round its cycle, and then a person approves the flows.

A checkpoint keeps its place in the plan.
"""

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from langsmith import tracing_context

from monitor.authoring import drafts, guards
from monitor.authoring.drafts import FlowSpec, GenerationContext, GenerationState, ScenarioProgress, ScenarioStatus
from monitor.authoring.plan import Unusable, in_words
from monitor.config.errors import ConfigError
from monitor.config.files import find_files
from monitor.domain.text import quoted
from monitor.store.files import locked_if_free, write_atomically
from monitor.store.home import Home

FORMAT = 2  # of the thread's id and the graph's state, kept as the database's user_version


def folder_for(home: Home, plan: Path) -> Path:
    return home.path / "authoring" / hashlib.sha256(bytes(plan.resolve())).hexdigest()[:12]


def _thread_id(context: GenerationContext) -> str:
    """Hashes all that the finished scenarios depended on, so that an edited plan starts afresh."""
    inputs = [
        (spec.name, astuple(spec.scenario), spec.header, spec.seed, spec.services.site.url, spec.services.has_model)
        for spec in context.specs
    ]
    return hashlib.sha256(json.dumps([inputs, context.overwrite]).encode()).hexdigest()[:16]


@contextmanager
def checkpoint(home: Home, context: GenerationContext, *, restart: bool) -> Iterator[SqliteSaver]:
    """Locks the plan and opens its checkpoint. Raises Unusable."""
    home.create()
    folder, path = context.folder, context.folder / "checkpoint.db"
    with locked_if_free(home.lock("plan", folder.name)) as is_ours:
        if not is_ours:
            raise Unusable("another `synthmon generate` is working on this plan; wait for it to end")
        if restart:
            shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            saver = SqliteSaver(connection)
            if _format_of(connection, path) == 1:
                _migrate(saver, context)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
            yield saver


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    try:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise Unusable(f"{path} is damaged ({error}); pass --restart to begin again") from None
    if version > FORMAT:
        raise Unusable(f"{path} was written by a newer synthmon; upgrade, or pass --restart to begin again")
    return version


def _migrate(saver: SqliteSaver, context: GenerationContext) -> None:
    """Format 1 hashed the plan differently. Its state moves to today's thread, if its drafts still fit the plan."""
    for latest in list(saver.list(None, limit=1)):
        state = _graph(saver).get_state(latest.config)
        current, specs = state.values.get("current"), context.specs
        begun = list(filter(None, [*state.values.get("finished", ()), current]))
        has_more = len(begun) < len(specs)
        resumes_in_place = len(begun) <= len(specs) and (current or has_more == ("begin" in state.next))
        if resumes_in_place and all(map(_still_fits, begun, specs)):
            config: RunnableConfig = {"configurable": {"thread_id": _thread_id(context), "checkpoint_ns": ""}}
            saver.put(config, latest.checkpoint, latest.metadata, {})
            saver.delete_thread(latest.config["configurable"]["thread_id"])


def _still_fits(progress: ScenarioProgress, spec: FlowSpec) -> bool:
    """Whether rules would draft the scenario as they did, and a draft that may yet be written would be accepted."""
    for draft in progress["drafts"]:
        if draft["author"] == "rules" and draft["text"] != spec.text(spec.translation.steps, spec.translation.cleanup):
            return False
        is_current = draft["text"] == spec.text(draft["steps"], draft["cleanup"])
        if not draft["failure"] and (not is_current or spec.refusal(draft["text"])):
            return False
    return progress["name"] == spec.name


_NODES_PER_ATTEMPT = 4  # draft, check, run and review
_NODES_PER_SCENARIO = _NODES_PER_ATTEMPT * drafts.MAX_ATTEMPTS + 2  # with begin and finish
_SPARE_NODES = 10
_NEXT_NODE = {"begin": "draft", "draft": "check", "check": "run", "run": "finish", "review": "draft"}


def generate(
    context: GenerationContext,
    saver: SqliteSaver,
    say: Callable[[str], None],
    approve: Callable[[list[ScenarioProgress]], list[str]],
) -> list[ScenarioProgress]:
    """Goes on from the checkpoint, if the plan is as it was. `approve` picks the flows to write. Raises Halted."""
    graph, thread = _graph(saver), _thread_id(context)
    config: RunnableConfig = {
        "configurable": {"thread_id": thread},
        "recursion_limit": _NODES_PER_SCENARIO * len(context.specs) + _SPARE_NODES,
    }
    start: GenerationState | Command[Any] | None = None
    if saved := graph.get_state(config).values:
        say(f"Resuming: {len(saved['finished'])} of {len(context.specs)} scenarios are done.")
    else:
        _forget(saver, context.folder)
        start = GenerationState(finished=[], current=None)
    with tracing_context(enabled=context.specs[0].services.settings.model.tracing):
        while True:
            for message in graph.stream(start, config, context=context, stream_mode="custom", durability="sync"):
                say(str(message))
            state = graph.get_state(config)
            if not state.interrupts:
                break
            start = Command(resume={"approved": approve(state.interrupts[0].value)})
    saver.delete_thread(thread)
    finished: list[ScenarioProgress] = state.values["finished"]
    return finished


def begin(state: GenerationState, runtime: Runtime[GenerationContext]) -> dict[str, ScenarioProgress]:
    context, position = runtime.context, len(state["finished"])
    spec = context.specs[position]
    spec.services.renew_budget()
    runtime.stream_writer(f"{spec.scenario.title} ({position + 1} of {len(context.specs)})")
    status, reason = _obstacle(spec, context) or ("open", "")
    progress = ScenarioProgress(name=spec.name, title=spec.scenario.title, status=status, reason=reason, drafts=[])
    return {"current": progress}


def finish(state: GenerationState, runtime: Runtime[GenerationContext]) -> GenerationState:
    assert state["current"]
    runtime.stream_writer(f"  {state['current']['status'].replace('_', ' ').capitalize()}.")
    return {"finished": [*state["finished"], state["current"]], "current": None}


def approval(state: GenerationState, runtime: Runtime[GenerationContext]) -> dict[str, list[ScenarioProgress]]:
    passed = [progress for progress in state["finished"] if progress["status"] == "passed"]
    approved = interrupt(passed)["approved"] if passed else []
    for progress in passed:
        if progress["name"] not in approved:
            progress["status"] = "declined"
    return {"finished": state["finished"]}


def write(state: GenerationState, runtime: Runtime[GenerationContext]) -> dict[str, list[ScenarioProgress]]:
    pairs = zip(state["finished"], runtime.context.specs, strict=True)
    return {"finished": [_written(progress, spec, runtime.context) for progress, spec in pairs]}


def _path_of(spec: FlowSpec) -> Path:
    root = spec.services.project.root
    return find_files(root, "flows", []).get(spec.name, root / "flows" / f"{spec.name}.yaml")


def _written(progress: ScenarioProgress, spec: FlowSpec, context: GenerationContext) -> ScenarioProgress:
    if progress["status"] != "passed":
        return progress
    path, content = _path_of(spec), drafts.last_text(progress).encode()
    if path.exists() and not context.overwrite and path.read_bytes() != content:
        return progress | {"status": "exists"}
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, content)
    path.chmod(0o644)  # it holds no secret, and the daemon may run as another user
    shutil.rmtree(context.folder / spec.name, ignore_errors=True)
    return progress | {"status": "written"}


def _obstacle(spec: FlowSpec, context: GenerationContext) -> tuple[ScenarioStatus, str] | None:
    """Returns the status and the reason that end a scenario before any draft, if there are any."""
    if _path_of(spec).exists() and not context.overwrite:
        return "exists", ""
    unclear, opinions = spec.translation.lines("do"), spec.translation.lines("judge")
    if (unclear or opinions) and not spec.services.has_model:
        lines = [f"The step {quoted(line)} is not a plain one, such as `Click Billing`." for line in unclear]
        lines += [f'The result {quoted(line)} is not plain, as `The page shows "Paid"` is.' for line in opinions]
        return "needs_model", " ".join([*lines, "Reword it, or put OPENAI_API_KEY in .env, or set `model.base_url`."])
    try:
        own = spec.planned().steps[spec.seed_length() :]
    except ConfigError as error:
        return "gave_up", f"The scenario cannot be a flow: {in_words(error)}."
    if guards.asserts_nothing(own):
        return "gave_up", 'The scenario asserts nothing. Add an expected result, such as `The page shows "Paid"`.'
    return None


def _route(next_node: str, state: GenerationState) -> str:
    """Goes on to `next_node`, unless the scenario has ended or its draft has just failed."""
    assert state["current"]
    if state["current"]["status"] != "open":
        return "finish"
    return "review" if next_node != "draft" and state["current"]["drafts"][-1]["failure"] else next_node


def _next_scenario(state: GenerationState, runtime: Runtime[GenerationContext]) -> str:
    return "begin" if len(state["finished"]) < len(runtime.context.specs) else "approval"


def _graph(saver: SqliteSaver) -> CompiledStateGraph[GenerationState, GenerationContext, Any, Any]:
    # A checkpoint names these nodes and the state's keys, so renaming one changes its format.
    graph = StateGraph(GenerationState, context_schema=GenerationContext)
    for node in (begin, drafts.draft, drafts.check, drafts.run, drafts.review, finish, approval, write):
        graph.add_node(node)
    graph.add_edge(START, "begin")
    for source, next_node in _NEXT_NODE.items():
        graph.add_conditional_edges(source, partial(_route, next_node), sorted({next_node, "review", "finish"}))
    graph.add_conditional_edges("finish", _next_scenario, ["begin", "approval"])
    graph.add_edge("approval", "write")
    graph.add_edge("write", END)
    return graph.compile(checkpointer=saver, name="generate")


def _forget(saver: SqliteSaver, folder: Path) -> None:
    """Drops what an earlier version of the plan left."""
    for thread in {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}:
        saver.delete_thread(thread)
    for evidence in filter(Path.is_dir, list(folder.iterdir())):
        shutil.rmtree(evidence, ignore_errors=True)
