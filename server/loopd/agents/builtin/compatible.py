"""Mending the streamed tool calls of servers that speak chat completions only roughly."""

from collections.abc import AsyncIterator

from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse


class CompatibleModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _MendedResponse


class _MendedResponse(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        calls = _Calls()
        async for chunk in super().validate_chunks():
            for choice in chunk.choices or ():
                for piece in (choice.delta and choice.delta.tool_calls) or ():
                    calls.mend(piece)
            yield chunk


class _Calls:
    """Some servers give every call the index 0, and some repeat a call's name in each of its pieces."""

    def __init__(self) -> None:
        self._count = 0
        self._first_pieces: dict[int, ChoiceDeltaToolCall] = {}

    def mend(self, piece: ChoiceDeltaToolCall) -> None:
        if piece.index is None or piece.function is None:
            return
        first = self._first_pieces.get(piece.index)
        if first is None or (piece.function.name and piece.id and first.id and piece.id != first.id):
            first = self._first_pieces[piece.index] = piece.model_copy(update={"index": self._count})
            self._count += 1
        elif first.function and piece.function.name == first.function.name:
            piece.function.name = None
        piece.index = first.index
