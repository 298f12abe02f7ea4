"""One model call: within the budget, streamed to the client, retried a little, and accounted for."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from pydantic_ai import messages as parts
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from loopd.agents.builtin.faults import describe, failure
from loopd.agents.builtin.model_errors import classify, is_rejection
from loopd.agents.builtin.model_names import ModelName
from loopd.agents.builtin.reporter import Reporter
from loopd.agents.providers import PROVIDERS
from loopd.domain.turns import PROVIDER_FAULTS, Fault
from loopd.domain.usage import Budget, Usage

RETRY_PAUSES = (0.5, 1.0, 2.0)
_LONGEST_PAUSE = 3.0  # longer waits belong to the host, which stores them and can fall back
_ASSUMED_WINDOW = 128_000
_NEEDS_RESPONSES = "openai_chat_function_tools_require_reasoning_off"
_CACHING = {
    "anthropic": {
        "anthropic_cache_tool_definitions": True,
        "anthropic_cache_instructions": True,
        "anthropic_cache_messages": True,
    },
    "openrouter": {"cache": True},
}


class BudgetSpent(Exception):
    pass


@dataclass
class Allowance:
    """What this process may spend, over all its sessions."""

    budget: Budget
    spent: Usage = field(default_factory=Usage)


class ModelCaller:
    def __init__(self, name: ModelName, allowance: Allowance, reporter: Reporter, window: int | None) -> None:
        self.name = name
        self._allowance = allowance
        self._reporter = reporter
        self._window = window
        self._models: dict[ModelName, Model] = {}

    async def context_window(self) -> int:
        return self._window or (await self._model()).context_window or _ASSUMED_WINDOW

    async def ask(
        self, instructions: str, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition] = ()
    ) -> ModelResponse:
        """A call without tools is the agent's own business: it is neither shown nor cached."""
        model = await self._model()
        parameters = ModelRequestParameters(
            function_tools=list(tools), instruction_parts=[parts.InstructionPart(content=instructions)]
        )
        pauses = iter(RETRY_PAUSES)
        while True:
            if reason := self._allowance.budget.spent_by(self._allowance.spent):
                raise BudgetSpent(reason)
            try:
                return await self._stream(model, messages, parameters)
            except Exception as error:
                refused = classify(error, self.name)
                pause = _pause_after(refused.fault, next(pauses, None))
                if pause is None or is_rejection(error):
                    raise refused from error
            await self._reporter.note(f"{refused.fault.message} Trying again in {pause:.2g} s.")
            await asyncio.sleep(pause)

    def unmeasured(self, response: ModelResponse) -> str | None:
        """Why the budget can't be kept with a model that answers like this."""
        return self._allowance.budget.unmeasured_by(_usage(response))

    async def _model(self) -> Model:
        if self.name not in self._models:
            # Importing a provider's SDK takes seconds, in which a cancel must still be heard.
            self._models[self.name] = await asyncio.to_thread(build, self.name)
        return self._models[self.name]

    async def _stream(
        self, model: Model, messages: Sequence[ModelMessage], parameters: ModelRequestParameters
    ) -> ModelResponse:
        caching = _CACHING.get(self.name.provider.name, {}) if parameters.function_tools else {}
        settings = cast(ModelSettings, {"max_retries": 0, **caching})
        async with model_request_stream(
            model, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            try:
                async for event in stream:
                    if parameters.function_tools:
                        await self._show(event)
                    else:
                        await self._reporter.alive()
                if _broke_off(stream.get()):
                    raise EOFError("its answer broke off")
            except BaseException:
                if stream.usage.total_tokens:  # a broken or cancelled call is billed too
                    await self._account(stream.get())
                raise
        response = stream.get()
        await self._account(response)
        return response

    async def _show(self, event: parts.ModelResponseStreamEvent) -> None:
        match event.part if isinstance(event, parts.PartStartEvent) else getattr(event, "delta", None):
            case parts.TextPart(content=text) | parts.TextPartDelta(content_delta=text) if text:
                await self._reporter.say(text)
            case parts.ThinkingPart(content=idea) | parts.ThinkingPartDelta(content_delta=idea) if idea:
                await self._reporter.think(idea)
            case _:  # the arguments of one call may take minutes to write
                await self._reporter.alive()

    async def _account(self, response: ModelResponse) -> None:
        usage = _usage(response)
        self._allowance.spent += usage
        await self._reporter.spent(usage, await self.context_window())


def build(name: ModelName) -> Model:
    provider, url = name.provider, name.provider.url(os.environ)
    # Few compatible servers speak OpenAI's Responses API, but its newer models call tools only there.
    kind = "openai-chat" if provider.name == "openai" and url else provider.name
    # pydantic-ai would read the same variables, but not forgive a stray newline or a missing `/v1`.
    given = {"api_key": provider.key(os.environ), "base_url": url or provider.default_url}
    options = {option: value for option, value in given.items() if value}
    try:
        if provider.name in PROVIDERS:
            server = infer_provider_class(provider.name)(**options)
        else:
            server = infer_provider(provider.name)
        model = infer_model(f"{kind}:{name.name}", lambda _: server)
        if provider.name in ("openai", "azure") and model.profile.get(_NEEDS_RESPONSES):
            return infer_model(f"openai-responses:{name.name}", lambda _: server)
        if kind == "openai-chat":
            from loopd.agents.builtin.compatible import CompatibleModel  # it loads OpenAI's SDK

            return CompatibleModel(name.name, provider=server)
        return model
    except UserError as error:
        raise failure("unavailable", f"{name} can't be used: {describe(error)}.") from error


def _pause_after(fault: Fault, planned: float | None) -> float | None:
    if planned is None or fault.kind not in ("passing", *PROVIDER_FAULTS):
        return None
    if fault.retry_after is None:
        return None if fault.kind == "rate_limit" else planned
    return max(planned, fault.retry_after) if fault.retry_after <= _LONGEST_PAUSE else None


def _broke_off(response: ModelResponse) -> bool:
    """Not every server says why it stopped, so its closing count of tokens will do as well."""
    if "finish_reason" in (response.provider_details or {}) or response.finish_reason == "content_filter":
        return False
    return response.finish_reason is None or not response.usage.total_tokens


def _usage(response: ModelResponse) -> Usage:
    tokens = response.usage.total_tokens
    try:
        # A server that counts no tokens would make every call look free.
        return Usage(tokens=tokens, cost=float(response.cost().total_price) if tokens else None)
    except (LookupError, ValueError):
        return Usage(tokens=tokens)
