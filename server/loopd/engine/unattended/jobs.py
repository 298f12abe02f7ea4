"""Reading saved jobs."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError

from loopd.config import job_tables
from loopd.domain.cron import checked_cron
from loopd.domain.errors import Refusal
from loopd.domain.jobs import Job, KnownJobs
from loopd.domain.text import one_line
from loopd.domain.validation import explain, suggestion
from loopd.engine.core import Engine
from loopd.protocol.loops import SetupParams

_LONGEST_NAME = 100
_PATHS = ("workdir", "tracking_file", "report")
_EITHER_OR = (("agent", "worker"), ("minimize", "maximize"))
_ONLY_FOR_AGENTS = ("model", "fallback_models")


class _JobTable(SetupParams):
    schedule: Annotated[str, Field(max_length=500), AfterValidator(checked_cron)] | None = None


def read_jobs(user_file: Path, checkout: Path) -> dict[str, Job]:
    return {
        name: _job(name, file, table, is_shared=file != user_file)
        for name, (file, table) in job_tables(user_file, checkout).items()
    }


def refresh_jobs(engine: Engine, checkout: Path) -> dict[str, Job]:
    """Reads the jobs, and puts them or the fault on the Jobs card."""
    known = engine.state.of(KnownJobs)
    known.by_checkout.pop(str(checkout), None)
    try:
        jobs = read_jobs(engine.config_file, checkout)
        known.by_checkout[str(checkout)], known.fault = list(jobs.values()), None
        return jobs
    except Refusal as refusal:
        known.fault = refusal.message
        raise
    finally:
        engine.changed.emit(None)


def runnable_job(jobs: dict[str, Job], name: str) -> Job:
    if name not in jobs:
        known = f" The jobs are: {one_line(', '.join(jobs))}." if jobs else " Add one to .loopd.toml."
        raise Refusal("not_found", f"There is no job `{one_line(name)}`.{suggestion(name, jobs) or known}")
    if fault := jobs[name].fault:
        raise Refusal("invalid_config", fault)
    return jobs[name]


def job_params(job: Job, checkout: Path, folder: Path, options: dict[str, Any]) -> SetupParams:
    """A job's paths start at the top of the checkout, and those in `options` start at `folder`."""
    arguments = dict(job.arguments)
    for either in _EITHER_OR:
        if any(options.get(key) for key in either):
            arguments = {key: value for key, value in arguments.items() if key not in either}
    if options.get("worker"):
        arguments = {key: value for key, value in arguments.items() if key not in _ONLY_FOR_AGENTS}
    arguments |= options
    for key in _PATHS:
        if isinstance(path := options.get(key), str) and folder != checkout:
            arguments[key] = str(folder / Path(path).expanduser())
    try:
        return SetupParams.model_validate(arguments)
    except ValidationError as error:
        raise Refusal("invalid_arguments", explain(error, SetupParams, "argument")) from None


def _job(name: str, file: Path, table: dict[str, Any], *, is_shared: bool) -> Job:
    def faulty(reason: str) -> Job:
        return Job(name=name, file=str(file), fault=f"{file}: In the job `{one_line(name)}`: {reason}")

    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        return faulty(f"A name is one line of up to {_LONGEST_NAME} characters.")
    if table.get("sandbox") is False and is_shared:
        return faulty("A repository can only tighten the sandbox. Remove `sandbox`, or pass --no-sandbox.")
    try:
        text = json.dumps(table, default=str)
        checked = _JobTable.model_validate_json(text, strict=True)
    except ValidationError as error:
        return faulty(explain(error, _JobTable, "key"))
    arguments = {key: value for key, value in json.loads(text).items() if key != "schedule"}
    return Job(name=name, file=str(file), is_shared=is_shared, arguments=arguments, cron=checked.schedule)
