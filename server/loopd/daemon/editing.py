"""The standard LSP features: diagnostics, quick fixes, and hearing of the user's saves."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from loopd.domain.findings import Finding
from loopd.domain.loops.attempts import AttemptSharedFile
from loopd.domain.loops.loop import Loops
from loopd.domain.problems import Problem
from loopd.domain.review import FileSavedByUser, Reviews
from loopd.domain.state import Event
from loopd.domain.text import one_line
from loopd.engine.checking.unstored import digest_of
from loopd.operations.dispatch import Call
from loopd.protocol.registry import operations
from loopd.verify.narrowing import command_for_rule
from loopd.views.review import finding_actions

MOST_DIAGNOSTICS_PER_FILE = 200
MOST_FILES_WITH_DIAGNOSTICS = 1000
SOURCE, GUARD_SOURCE = "loopd", "loopd guard"
_PAUSE_SECONDS = 0.1
_END_OF_LINE = 10_000

Items = dict[Path, list[Problem | Finding]]


def add_editor_features(language: LanguageServer, call: Call) -> None:
    if call.caller.role != "user":
        return

    @language.feature(types.INITIALIZED)
    def initialized(_: types.InitializedParams) -> None:
        call.peer.push("diagnostics", _publish(language, call))

    @language.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        if (name := to_fs_path(params.text_document.uri)) and name.isprintable():
            call.engine.background.spawn(_note_save(call, Path(name).resolve()))

    @language.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        path = Path(to_fs_path(params.text_document.uri) or "/")
        return [*_finding_fixes(call, path, params.range), *_loops_on_rules(call, path, params.range)]


async def _note_save(call: Call, path: Path) -> None:
    digest = await asyncio.to_thread(digest_of, path)

    def note(_: object) -> list[Event]:
        saved = call.state.of(Reviews).saved_by_user
        writers = filter(None, (call.state.writer_of(str(folder)) for folder in path.parents))
        names = {writer.subject: path.relative_to(writer.checkout).as_posix() for writer in writers}
        events: list[Event] = [
            FileSavedByUser(subject=key, path=name, digest=digest)
            for key, name in names.items()
            if saved.get(key, {}).get(name, "") != digest
        ]
        return events + [
            AttemptSharedFile(loop_id=key, run_id=attempt.run_id, path=name)
            for key, name in names.items()
            if (loop := call.state.of(Loops).by_id.get(key))
            for attempt in loop.attempts.values()
            if not (attempt.worktree or attempt.ending or name in attempt.saved_by_user)
        ]

    await call.engine.journal.transact(note)


def _sources(call: Call) -> list[tuple[str, Sequence[Problem] | Sequence[Finding]]]:
    """Each list of problems or findings that is still of interest, with the folder that its paths are in."""
    loops, reviews = call.state.of(Loops), call.state.of(Reviews)
    current = loops.current()
    sources: list[tuple[str, Sequence[Problem] | Sequence[Finding]]] = []
    for loop in current:
        if (latest := call.services.loops.latest(loop)) and not latest.passed:
            sources.append((loop.site.workdir, latest.reading.problems))
    return sources + [(reviews.checkouts[key], reviews.findings[key]) for key in _with_findings(call)]


def _with_findings(call: Call) -> list[str]:
    """The goals and current loops that have any."""
    loops = call.state.of(Loops)
    past = loops.by_id.keys() - {loop.id for loop in loops.current()}
    return [key for key, found in call.state.of(Reviews).findings.items() if found and key not in past]


def _by_file(sources: Sequence[tuple[str, Sequence[Problem] | Sequence[Finding]]]) -> Items:
    by_name: dict[tuple[str, str], list[Problem | Finding]] = defaultdict(list)
    for folder, items in reversed(sources):  # findings first, so that no limit cuts them
        for item in items:
            if isinstance(item, Problem) or (item.status in ("open", "review") and item.path != "."):
                by_name[folder, item.path].append(item)
    by_file: Items = defaultdict(list)
    for name, in_file in islice(by_name.items(), MOST_FILES_WITH_DIAGNOSTICS):
        by_file[Path(*name)] += in_file[:MOST_DIAGNOSTICS_PER_FILE]
    return dict(by_file)


async def _publish(language: LanguageServer, call: Call) -> None:
    stale = asyncio.Event()
    published: Items = {}
    seen: object = None
    with call.engine.changed.listening(lambda _: stale.set()):
        while True:
            if (sources := _sources(call)) != seen:
                seen, earlier, published = sources, published, _by_file(sources)
                for path in earlier.keys() | published.keys():
                    if earlier.get(path) != published.get(path):
                        diagnostics = list(map(_diagnostic, published.get(path, [])))
                        language.text_document_publish_diagnostics(
                            types.PublishDiagnosticsParams(path.as_uri(), diagnostics)
                        )
                        await call.peer.drained()
                        await asyncio.sleep(0)
            await asyncio.sleep(_PAUSE_SECONDS)
            await stale.wait()
            stale.clear()


def _diagnostic(item: Problem | Finding) -> types.Diagnostic:
    is_problem = isinstance(item, Problem)
    line = min(max((item.line or 1) - 1, 0), 2**30)
    column = min(max((item.column or 1) - 1, 0), _END_OF_LINE) if isinstance(item, Problem) else 0
    is_error = item.severity == "error" if isinstance(item, Problem) else item.status == "open"
    return types.Diagnostic(
        range=types.Range(types.Position(line, column), types.Position(line, _END_OF_LINE)),
        message=one_line(item.message, 1000),
        severity=types.DiagnosticSeverity.Error if is_error else types.DiagnosticSeverity.Warning,
        code=(item.rule or None) if isinstance(item, Problem) else item.kind,
        source=SOURCE if is_problem else GUARD_SOURCE,
    )


def _quick_fix(title: str, tool: str, args: dict[str, str]) -> types.CodeAction:
    command = types.Command(title=title, command="loopd.runOperation", arguments=[tool, args])
    return types.CodeAction(title=title, kind=types.CodeActionKind.QuickFix, command=command)


def _finding_fixes(call: Call, path: Path, span: types.Range) -> list[types.CodeAction]:
    reviews = call.state.of(Reviews)
    return [
        _quick_fix(
            f"Loopd: {operations()[tool].title.lower()}", tool, {"subject": key, "finding_id": finding.id}
        )
        for key in _with_findings(call)
        for finding in reviews.undecided(key)
        if Path(reviews.checkouts[key], finding.path) == path.resolve()
        and span.start.line <= (finding.line or 1) - 1 <= span.end.line
        for tool in finding_actions(call.state, key, finding)
        if tool != "open_finding"
    ]


def _loops_on_rules(call: Call, path: Path, span: types.Range) -> list[types.CodeAction]:
    actions = []
    for loop in call.state.of(Loops).current():
        latest = call.services.loops.latest(loop)
        if latest is None or not path.resolve().is_relative_to(loop.site.workdir):
            continue
        name = path.resolve().relative_to(loop.site.workdir).as_posix()
        here = (each for each in latest.reading.problems if each.path == name and each.rule)
        for rule in sorted(
            {each.rule for each in here if span.start.line <= (each.line or 1) - 1 <= span.end.line}
        ):
            narrowed = command_for_rule(loop.spec.verify_command, rule)
            args = {
                "goal": f"Fix every {rule} problem",
                "verify_command": narrowed or loop.spec.verify_command,
            }
            if narrowed is None:
                args["first_task_hint"] = args["goal"]
            actions.append(_quick_fix(f"Loopd: start a loop on {rule}", "setup_loop", args))
    return actions
