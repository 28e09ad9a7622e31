"""What requests and answers look like, in the Hub's protocol and in OpenAI's. An image is always in the request."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError
from python_multipart.multipart import FormParser, parse_options_header
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...photos.inputs import decode_base64, is_base64
from ...settings import STYLES
from ...support.errors import TTLLCapError

Answer = list[dict[str, Any]]  # The pipeline's.
Reply = Callable[[Answer], Response]
_Model = TypeVar("_Model", bound=BaseModel)
_JSON = TypeAdapter[Any](Any)
_OWN_STYLE = "ttllcap"  # The name of the model that writes as the server's flags say.
# Parsed, megabytes of tiny parts would take thirty times their size.
_MOST_JSON_PARTS, _MOST_FORM_PARTS = 10_000, 50


class Question(NamedTuple):
    image: bytes
    options: dict[str, Any]
    reply: Reply


def _between(least: float, most: float) -> Any:
    expected = f"a {'whole ' * isinstance(least, int)}number from {least:g} to {most:g}"
    return Field(None, ge=least, le=most, description=expected)


class Parameters(BaseModel, strict=True, extra="forbid"):
    """Here and below, a field's description ends the sentence that refuses its value."""

    style: str | None = Field(None, pattern=f"^({'|'.join(STYLES)})$", description=f"one of {', '.join(STYLES)}")
    read_text: bool | None = Field(None, description="true or false")
    return_details: bool | None = Field(None, description="true or false")
    num_beams: int | None = _between(1, 16)
    num_return_sequences: int | None = _between(1, 16)
    max_new_tokens: int | None = _between(1, 128)
    k: int | None = _between(0, 16)
    consensus: int | None = _between(0, 256)
    mmr_lambda: float | None = _between(-10.0, 10.0)
    guidance: float | None = _between(0.0, 1000.0)
    similarity_weight: float | None = _between(0.0, 100.0)
    do_sample: bool | None = Field(None, description="true or false")
    temperature: float | None = _between(0.01, 10.0)
    top_k: int | None = _between(0, 1000)
    top_p: float | None = _between(0.01, 1.0)
    generation_parameters: dict | None = Field(None, description="a JSON object")  # The Hub's name for a nest of them.
    generate_kwargs: dict | None = Field(None, description="a JSON object")  # transformers' name.


class _Inputs(BaseModel, strict=True):
    inputs: bytes | str = Field(description="one image, as base64 or a data URI; paths and URLs are not read")
    parameters: dict | None = Field(None, description="a JSON object")


class _Part(BaseModel):
    url: str | None = Field(None, validation_alias=AliasChoices(AliasPath("image_url", "url"), "image_url"))


class _Message(BaseModel):
    content: list[_Part] | str | None = None


class _Chat(BaseModel, extra="allow"):
    model: str | None = Field(None, description="a name from /v1/models")
    messages: list[_Message] = Field(description="a list of messages, one of which holds an image")
    stream: bool | None = Field(None, description="true or false")
    n: Literal[1] | None = Field(None, description="1")
    format: dict | None = Field(None, validation_alias="response_format", description="a JSON object")


class _ResponseRequest(_Chat):
    messages: list[_Message] = Field(validation_alias="input", description="a list of messages that holds an image")
    stream: Literal[False] | None = Field(None, description="false here; /v1/chat/completions can stream")
    format: dict | None = Field(None, validation_alias=AliasPath("text", "format"))


def image_to_text(body: bytes, request: Request) -> Question:
    """Bytes and JSON are told by their content, as clients label them loosely."""
    kind, labels = parse_options_header(request.headers.get("content-type"))
    query = _values(request.query_params)
    if kind == b"multipart/form-data":
        image, fields = _form(body, labels.get(b"boundary", b""))
        sent = _checked(_Inputs, {"inputs": image, "parameters": fields.pop("parameters", None)})
        sent.parameters = query | fields | (sent.parameters or {})
    else:
        sent = _checked(_Inputs, _json(body) if body[:64].lstrip().startswith((b"{", b"[", b'"')) else {"inputs": body})
    image = sent.inputs if isinstance(sent.inputs, bytes) else _image(sent.inputs, "'inputs'")
    return Question(image, _options(sent.parameters or query), JSONResponse)


def chat_completions(body: bytes, request: Request) -> Question:
    chat = _checked(_Chat, _json(body))

    def reply(model: str, text: str) -> Response:
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        message, end = {"role": "assistant", "content": text}, {"index": 0, "finish_reason": "stop"}
        if not chat.stream:
            return JSONResponse(head | {"object": "chat.completion", "choices": [end | {"message": message}]})
        # A caption is chosen among whole candidates, so it comes in one piece.
        choices = end | {"delta": message, "finish_reason": None}, end | {"delta": {}}
        chunks = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [each]}) for each in choices]
        return Response("".join(f"data: {each}\n\n" for each in (*chunks, "[DONE]")), media_type="text/event-stream")

    return _openai_question(chat, request, reply)


def responses(body: bytes, request: Request) -> Question:
    def reply(model: str, text: str) -> Response:
        key, content = secrets.token_hex(12), [{"type": "output_text", "text": text, "annotations": []}]
        message = {
            "id": f"msg_{key}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
        head = {"id": f"resp_{key}", "object": "response", "created_at": int(time.time()), "model": model}
        tools = {"tools": [], "tool_choice": "none", "parallel_tool_calls": False}
        return JSONResponse(head | tools | {"status": "completed", "output": [message]})

    return _openai_question(_checked(_ResponseRequest, _json(body)), request, reply)


def models() -> dict[str, Any]:
    entries = [{"id": name, "object": "model", "created": 0, "owned_by": "ttllcap"} for name in (_OWN_STYLE, *STYLES)]
    return {"object": "list", "data": entries}


def openai_error(status: int, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"message": message, "type": kind, "param": None, "code": "invalid_api_key" if status == 401 else None}


def _openai_question(chat: _Chat, request: Request, reply: Callable[[str, str], Response]) -> Question:
    contents = (message.content for message in reversed(chat.messages) if isinstance(message.content, list))
    urls = next(filter(None, ([part.url for part in parts if part.url] for parts in contents)), [])
    if len(urls) != 1:
        raise TTLLCapError(f"This model describes one image at a time, and the message holds {len(urls) or 'none'}.")
    # Clients send these two unasked, with values that are meant for other models.
    names = Parameters.model_fields.keys() - {"temperature", "top_p"}
    given = {"style": chat.model if chat.model in STYLES else None} | _values(request.query_params)
    options = _options({name: value for name, value in (given | (chat.model_extra or {})).items() if name in names})
    wants_labels = _wants_labels(chat.format or {})

    def answer(rows: Answer) -> Response:
        text = rows[0]["generated_text"]
        if wants_labels:
            text = json.dumps({"labels": [{"name": tag} for tag in rows[0]["tags"] if text]})
        return reply(options.get("style", _OWN_STYLE), text)

    return Question(_image(urls[0], "'image_url'"), options | {"return_details": wants_labels}, answer)


def _wants_labels(format: dict[str, Any]) -> bool:
    """Of all schemas, only PhotoPrism's can be filled. With no `nsfw` in the answer, it would take a photo for safe."""
    if format.get("type", "text") == "text":
        return False
    schema = json.dumps(format)
    if '"labels"' not in schema or '"nsfw"' in schema:
        raise TTLLCapError("This model writes text, or JSON for a schema of 'labels' without 'nsfw'; ask for those.")
    return True


def _checked(model: type[_Model], given: Any) -> _Model:
    if not isinstance(given, dict):
        raise TTLLCapError("The body's JSON must be an object.")
    try:
        return model.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
    name = str(fault["loc"][0])
    expected = {field.validation_alias or key: field.description for key, field in model.model_fields.items()}
    if fault["type"] == "extra_forbidden":
        raise TTLLCapError(f"Unknown parameter {name[:40]!r}; use {', '.join(model.model_fields)}.")
    raise TTLLCapError(f"'{name}' must be {expected.get(name, 'a JSON object')}.")


def _options(parameters: dict[str, Any]) -> dict[str, Any]:
    options = _checked(Parameters, parameters).model_dump(exclude_unset=True)
    for nest in [name for name, value in options.items() if isinstance(value, dict)]:
        options = _options(options.pop(nest)) | options
    return options


def _image(text: str, name: str) -> bytes:
    if not is_base64(text):
        raise TTLLCapError(f"{name} must be one image, as base64 or a data URI; paths and URLs are not read.")
    return decode_base64(text, name)


def _json(body: bytes) -> Any:
    if sum(map(body.count, (b",", b"[", b"{"))) > _MOST_JSON_PARTS:
        raise TTLLCapError("The JSON has too many parts; send one image as base64, and its parameters.")
    try:
        return _JSON.validate_json(body)
    except ValidationError:
        raise TTLLCapError("The body is not valid JSON.") from None


def _form(body: bytes, boundary: bytes) -> tuple[bytes, dict[str, Any]]:
    """Its one file, whatever the field's name, and its other fields. Nothing is written to disk."""
    fields: list[Any] = []
    files: list[Any] = []
    if boundary and body.count(b"--" + boundary) > _MOST_FORM_PARTS:
        raise TTLLCapError("The form has too many parts; send one image, and its parameters.")
    try:
        in_memory = {"MAX_MEMORY_FILE_SIZE": len(body)}
        FormParser("multipart/form-data", fields.append, files.append, boundary=boundary, config=in_memory).write(body)
        texts = {field.field_name.decode(): (field.value or b"").decode() for field in fields}
    except ValueError:
        raise TTLLCapError("The form can't be read; send the image as a file, as in -F image=@photo.jpg.") from None
    if len(files) != 1:
        raise TTLLCapError(f"The form must hold one file, as in -F image=@photo.jpg, and not {len(files)}.")
    return files[0].file_object.getvalue(), _values(texts)


def _values(texts: Mapping[str, str]) -> dict[str, Any]:
    """A query's or a form's, in which numbers and truth values are written as in JSON."""
    values: dict[str, Any] = dict(texts)
    for name, text in texts.items():
        with suppress(TTLLCapError):
            values[name] = _json(text.encode())
    return values
