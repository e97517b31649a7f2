"""The graph behind `synthmon generate`: each scenario goes round its cycle, then a person approves the flows."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from langsmith import tracing_context

from monitor.authoring import cycle, guards
from monitor.authoring.briefs import Brief
from monitor.authoring.cycle import Context
from monitor.authoring.progress import Item, Progress, Status, last_text
from monitor.config.errors import ConfigError
from monitor.config.files import find_files
from monitor.domain.text import quoted
from monitor.store.files import write_atomically

_TURNS_PER_SCENARIO = 4 * cycle.MAX_ATTEMPTS + 2


def generate(
    context: Context, saver: SqliteSaver, say: Callable[[str], None], approve: Callable[[list[Item]], list[str]]
) -> list[Item]:
    """Goes on from the checkpoint, if the plan is as it was. `approve` picks the flows to write. Raises Halted."""
    graph, thread = _graph(saver), _fingerprint(context)
    config: RunnableConfig = {
        "configurable": {"thread_id": thread},
        "recursion_limit": _TURNS_PER_SCENARIO * len(context.briefs) + 10,
    }
    start: Progress | Command[Any] | None = None
    if saved := graph.get_state(config).values:
        say(f"Resuming: {len(saved['finished'])} of {len(context.briefs)} scenarios are done.")
    else:
        _forget(saver, context.folder)
        start = Progress(finished=[], current=None)
    with tracing_context(enabled=context.briefs[0].shop.settings.model.tracing):
        while True:
            for news in graph.stream(start, config, context=context, stream_mode="custom", durability="sync"):
                say(str(news))
            state = graph.get_state(config)
            if not state.interrupts:
                break
            start = Command(resume={"approved": approve(state.interrupts[0].value)})
    saver.delete_thread(thread)
    finished: list[Item] = state.values["finished"]
    return finished


def begin(state: Progress, runtime: Runtime[Context]) -> dict[str, Item]:
    context, position = runtime.context, len(state["finished"])
    brief = context.briefs[position]
    brief.shop.renew_budget()
    runtime.stream_writer(f"{brief.scenario.title} ({position + 1} of {len(context.briefs)})")
    status, reason = _obstacle(brief, context) or ("open", "")
    return {"current": Item(name=brief.name, title=brief.scenario.title, status=status, reason=reason, drafts=[])}


def finish(state: Progress, runtime: Runtime[Context]) -> Progress:
    assert state["current"]
    runtime.stream_writer(f"  {state['current']['status'].replace('_', ' ').capitalize()}.")
    return {"finished": [*state["finished"], state["current"]], "current": None}


def approval(state: Progress, runtime: Runtime[Context]) -> dict[str, list[Item]]:
    passed = [item for item in state["finished"] if item["status"] == "passed"]
    approved = interrupt(passed)["approved"] if passed else []
    declined = [item for item in passed if item["name"] not in approved]
    return {"finished": [item | {"status": "declined"} if item in declined else item for item in state["finished"]]}


def write(state: Progress, runtime: Runtime[Context]) -> dict[str, list[Item]]:
    pairs = zip(state["finished"], runtime.context.briefs, strict=True)
    return {"finished": [_written(item, brief, runtime.context) for item, brief in pairs]}


def path_of(brief: Brief) -> Path:
    root = brief.shop.project.root
    return find_files(root, "flows", []).get(brief.name, root / "flows" / f"{brief.name}.yaml")


def _written(item: Item, brief: Brief, context: Context) -> Item:
    if item["status"] != "passed":
        return item
    path, content = path_of(brief), last_text(item).encode()
    if path.exists() and not context.overwrite and path.read_bytes() != content:
        return item | {"status": "exists"}
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, content)
    path.chmod(0o644)  # it holds no secret, and the daemon may run as another user
    shutil.rmtree(context.folder / brief.name, ignore_errors=True)
    return item | {"status": "written"}


def _obstacle(brief: Brief, context: Context) -> tuple[Status, str] | None:
    """What no draft could get past."""
    if path_of(brief).exists() and not context.overwrite:
        return "exists", ""
    unclear, opinions = brief.translation.lines("do"), brief.translation.lines("judge")
    if (unclear or opinions) and not brief.shop.has_model:
        lines = [f"The step {quoted(line)} is not a plain one, such as `Click Billing`." for line in unclear]
        lines += [f'The result {quoted(line)} is not plain, as `The page shows "Paid"` is.' for line in opinions]
        return "needs_model", " ".join([*lines, "Reword it, or set OPENAI_API_KEY or `model.base_url`."])
    try:
        own = brief.planned().steps[brief.set_up() :]
    except ConfigError as error:
        return "gave_up", f"The scenario cannot be a flow: {cycle.in_words(error)}."
    if guards.asserts_nothing(own):
        return "gave_up", 'The scenario asserts nothing. Add an expected result, such as `The page shows "Paid"`.'
    return None


def _after(passed: str) -> Callable[[Progress], str]:
    def route(state: Progress) -> str:
        assert state["current"]
        if state["current"]["status"] != "open":
            return "finish"
        return "review" if passed != "draft" and state["current"]["drafts"][-1]["failure"] else passed

    return route


def _next_scenario(state: Progress, runtime: Runtime[Context]) -> str:
    return "begin" if len(state["finished"]) < len(runtime.context.briefs) else "approval"


def _graph(saver: SqliteSaver) -> CompiledStateGraph[Progress, Context, Any, Any]:
    graph = StateGraph(Progress, context_schema=Context)
    for node in (begin, cycle.draft, cycle.check, cycle.run, cycle.review, finish, approval, write):
        graph.add_node(node)
    graph.add_edge(START, "begin")
    for source, passed in {
        "begin": "draft",
        "draft": "check",
        "check": "run",
        "run": "finish",
        "review": "draft",
    }.items():
        graph.add_conditional_edges(source, _after(passed), sorted({passed, "review", "finish"}))
    graph.add_conditional_edges("finish", _next_scenario, ["begin", "approval"])
    graph.add_edge("approval", "write")
    graph.add_edge("write", END)
    return graph.compile(checkpointer=saver, name="generate")


def _fingerprint(context: Context) -> str:
    """Of all that the finished scenarios depended on."""
    said = [
        (one.name, one.scenario, one.header, one.seed, one.shop.site.url, one.shop.has_model) for one in context.briefs
    ]
    return hashlib.sha256(repr([said, context.overwrite]).encode()).hexdigest()[:16]


def _forget(saver: SqliteSaver, folder: Path) -> None:
    """Drop what an earlier version of the plan left."""
    for thread in {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}:
        saver.delete_thread(thread)
    for evidence in filter(Path.is_dir, list(folder.iterdir())):
        shutil.rmtree(evidence, ignore_errors=True)
