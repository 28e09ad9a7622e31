import asyncio
import base64
import io
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import httpx
import openai
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from PIL import Image, ImageDraw
from running import refused

from ttllcap_hf.web.server import Limits
from ttllcap_hf.web.server.app import serve
from ttllcap_hf.web.server.batching import Batcher, Service
from ttllcap_hf.web.server.intake import BODIES_IN_MEMORY
from ttllcap_hf.web.server.protocols import Parameters

SMALL = Limits(max_megabytes=1, max_megapixels=1)
LABELS = {"type": "object", "properties": {"labels": {"type": "array", "items": {"required": ["name", "confidence"]}}}}


def data_uri(file):
    return f"data:image/png;base64,{base64.b64encode(file).decode()}"


def asking(*urls):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"role": "user", "content": [{"type": "text", "text": "Describe it, " * 300}, *images]}]


def connected(url, start=b""):
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=60)
    connection.sendall(start)
    return connection


def wait_until_closed(connection):
    with connection, suppress(ConnectionResetError):
        while connection.recv(4096):
            pass


def sent(url, body=b"", path="/", method="POST", **headers):
    connection = HTTPConnection(url.removeprefix("http://"), timeout=120)
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    return connection


def answer_of(connection):
    with closing(connection):
        answer = connection.getresponse()
        return answer.status, json.load(answer)


def post(*arguments, **options):
    return answer_of(sent(*arguments, **options))


def health(url, **awaited):
    for _ in range(6000):
        state = post(url, path="/health", method="GET")[1]
        if state.items() >= awaited.items():
            return state
        time.sleep(0.01)
    raise AssertionError(state)


@contextmanager
def model_held(captioner):
    """Stops the real encoder at its next batch, so that requests pile up. Gives an event that tells it has."""
    reached, released = threading.Event(), threading.Event()

    def hold(*_):
        reached.set()
        released.wait()

    with captioner.captioner.encoder().model.vision_model.register_forward_pre_hook(hold):
        try:
            yield reached
        finally:
            released.set()


@pytest.fixture(scope="module")
def service(captioner):
    return Service(captioner, {}, SMALL)


@pytest.fixture(scope="module")
def url(service):
    with serve(service) as server:
        yield server.url


@pytest.fixture(scope="module")
def files(photo_paths):
    return [Path(path).read_bytes() for path in photo_paths]


def test_the_stock_client_captions_and_needs_the_token(service, captioner, photo_paths, files):
    with serve(service, token="sesame") as server:
        client = InferenceClient(server.url, token="sesame")
        for image in (photo_paths[0], files[5]):
            assert client.image_to_text(image).generated_text == captioner(image)[0]["generated_text"]
        with pytest.raises(HfHubHTTPError, match="needs its token"):
            InferenceClient(server.url, token="other").image_to_text(files[0])
        assert post(server.url, files[0])[0] == post(server.url, files[0], Authorization="Bearer é")[0] == 401
        assert health(server.url)["images"] == 2


def test_parameters_come_in_json_or_in_the_query(url, captioner, files):
    text, options = base64.b64encode(files[0]).decode(), {"num_beams": 4, "num_return_sequences": 2, "k": 2}
    expected = 200, captioner(files[0], max_new_tokens=2, **options)
    nested = {"max_new_tokens": 2, "generation_parameters": options | {"top_k": None}}
    assert post(url, {"inputs": text, "parameters": nested}) == expected
    assert post(url, files[0], "/?max_new_tokens=2&num_beams=4&num_return_sequences=2&k=2") == expected
    _, (details,) = post(url, {"inputs": f"data:image/png;base64,{text}", "parameters": {"return_details": True}})
    assert len(details["retrieved"]) == 4 and details["tags"][0] == "pillar" and 0 < details["confidence"] < 1


@pytest.mark.parametrize("end", [0, 1])
def test_each_parameter_works_at_its_limits_which_the_manual_states(url, files, root, end):
    kinds = {name: field["anyOf"][0] for name, field in Parameters.model_json_schema()["properties"].items()}
    parameters = {name: kind[("minimum", "maximum")[end]] for name, kind in kinds.items() if "minimum" in kind}
    parameters |= {"do_sample": bool(end), "return_details": bool(end)}
    assert post(url, {"inputs": base64.b64encode(files[0]).decode(), "parameters": parameters})[0] == 200
    manual = (root / "docs" / "serving.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in manual for name in kinds)


def test_bad_requests_get_one_sentence(url, files, photo_paths):
    text, large = base64.b64encode(files[0]).decode(), io.BytesIO()
    Image.new("1", (1001, 1000)).save(large, "PNG")
    for body, status, message in [
        (b"", 400, "not an image"),
        (files[0][:60], 400, "can't be read"),
        (large.getvalue(), 400, "limit of 1 megapixels"),
        (bytes(10**6 + 1), 413, "limit of 1 MB"),
        (iter([bytes(10**6), b"more"]), 413, "limit of 1 MB"),
        (b'{"inputs": ', 400, "not valid JSON"),
        (b"[" * 9999, 400, "not valid JSON"),
        (b"[" * 10001, 400, "too many parts"),
        (b"[1]", 400, "must be an object"),
        ({"image": text}, 400, "'inputs' must be one image"),
        ({"inputs": photo_paths[0]}, 400, "paths and URLs are not read"),
        ({"inputs": f"{url}/health"}, 400, "paths and URLs are not read"),
        ({"inputs": {"path": photo_paths[0]}}, 400, "paths and URLs are not read"),
        ({"inputs": text, "parameters": [1]}, 400, "JSON object"),
        ({"inputs": text, "parameters": {"\udcff": 1}}, 400, "not valid JSON"),
        ({"inputs": text, "parameters": {"é" * 999: 1}}, 400, "Unknown parameter"),
        ({"inputs": text, "parameters": {"style": "long"}}, 400, "'style' must be one of short, detailed, tags"),
        ({"inputs": text, "parameters": {"generate_kwargs": {"num_beams": 17}}}, 400, "from 1 to 16"),
        ({"inputs": text, "parameters": {"k": True}}, 400, "whole number"),
        ({"inputs": text, "parameters": {"guidance": float("nan")}}, 400, "a number"),
        ({"inputs": text, "parameters": {"num_return_sequences": 9, "num_beams": 2}}, 400, "at most num_beams"),
    ]:
        found, answer = post(url, body)
        assert found == status and message in answer["error"] and len(answer["error"]) < 500, (message, answer)
    health(url, queued=0, held_bytes=0)


def test_a_form_holds_the_photo_under_any_name_and_its_parameters(url, captioner, files):
    def upload(photos, query="", **fields):
        answer = httpx.post(url + query, files=photos, data=fields, trust_env=False, timeout=120)
        return answer.status_code, answer.json()

    assert upload({"anything": ("é.png", files[0])}) == (200, captioner(files[0]))
    assert upload({"file": files[0]}, style="tags") == (200, captioner(files[0], style="tags"))
    expected = 200, captioner(files[0], num_beams=4, num_return_sequences=2, max_new_tokens=2)
    assert (
        upload({"a": files[0]}, "?num_beams=4", max_new_tokens=2, parameters='{"num_return_sequences": 2}') == expected
    )
    for (status, answer), expected_status, message in [
        (upload({"a": files[0], "b": files[1]}), 400, "one file"),
        (upload({"image": (None, "photo.jpg")}), 400, "image=@photo.jpg"),
        (upload({"image": (None, files[0])}), 400, "image=@photo.jpg"),
        (upload({"a": files[0]}, k="many"), 400, "whole number"),
        (upload({"a": files[0]}, k=["1"] * 99), 400, "too many parts"),
        (upload({"a": bytes(10**6)}), 413, "limit of 1 MB"),
        (post(url, files[0], Content_Type="multipart/form-data"), 400, "image=@photo.jpg"),
        (post(url, files[0], Content_Type="multipart/form-data; boundary=x"), 400, "image=@photo.jpg"),
    ]:
        assert status == expected_status and message in answer["error"], answer


def test_words_are_read_on_request(url, captioner):
    image, file = Image.new("RGB", (256, 96), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((16, 20), "OPEN", "black", font_size=48)
    image.save(file, "PNG")
    status, answer = post(url, file.getvalue(), "/?read_text=true&return_details=true")
    assert status == 200 and answer[0]["generated_text"].endswith('"OPEN".') and answer[0]["text"][0]["text"] == "OPEN"


@pytest.fixture(scope="module")
def client(service):
    with serve(service, token="sesame") as server:
        direct = openai.DefaultHttpxClient(trust_env=False)
        options = {"max_retries": 0, "http_client": direct, "_strict_response_validation": True}
        with openai.OpenAI(base_url=f"{server.url}/v1", api_key="sesame", **options) as client:
            yield client


def test_the_openai_client_gets_each_style(client, captioner, files):
    def expected(**options):
        return captioner(files[0], **options)[0]["generated_text"]

    def answer(messages, model="any other", **options):
        return client.chat.completions.create(model=model, messages=messages, **options).choices[0].message.content

    messages = asking(data_uri(files[0]))
    assert [model.id for model in client.models.list()] == ["ttllcap", "short", "detailed", "tags"]
    assert answer(messages, temperature=0, max_tokens=4096) == expected()
    assert answer(messages, "tags") == answer(messages, extra_body={"style": "tags"}) == expected(style="tags")
    earlier = [{"role": "system", "content": "Be brief."}, *asking(data_uri(files[5])), {"role": "assistant"}]
    assert answer([*earlier, *messages, {"role": "user", "content": "Again"}], "detailed") == expected(style="detailed")
    chunks = [
        chunk.choices[0] for chunk in client.chat.completions.create(model="short", messages=messages, stream=True)
    ]
    assert "".join(chunk.delta.content or "" for chunk in chunks) == expected() and chunks[-1].finish_reason == "stop"


def test_the_openai_client_understands_refusals_and_nothing_is_fetched(client, files, hub, photo_paths):
    good = data_uri(files[0])
    for messages, options, status, message in [
        (asking(f"{hub.url}/photo.png"), {}, 400, "paths and URLs are not read"),
        (asking(photo_paths[0]), {}, 400, "paths and URLs are not read"),
        (asking(), {}, 400, "holds none"),
        (asking(good, good), {}, 400, "holds 2"),
        (asking(data_uri(b"text")), {"stream": True}, 400, "not an image"),
        (asking(data_uri(bytes(760_000))), {}, 413, "limit of 1 MB"),
        ([{"content": [7]}], {}, 400, "'messages' must be a list"),
        (asking(good), {"n": 2}, 400, "'n' must be 1"),
        (asking(good), {"response_format": {"type": "json_object"}}, 400, "writes text"),
        (asking(good), {"extra_body": {"num_beams": 99}}, 400, "from 1 to 16"),
    ]:
        with pytest.raises(openai.APIStatusError) as caught:
            client.chat.completions.create(model="short", messages=messages, **options)
        assert caught.value.status_code == status and message in caught.value.body["message"]
    assert hub.requests == []
    stranger = client.with_options(api_key="other")
    for call in (stranger.models.list, lambda: stranger.chat.completions.create(model="short", messages=asking(good))):
        with pytest.raises(openai.AuthenticationError, match="needs its token"):
            call()


def test_requests_in_photoprisms_shape_get_a_caption_or_labels(client, captioner, files):
    system = {"role": "system", "type": "message", "content": [{"type": "input_text", "text": "Be brief."}]}
    image = {"type": "input_image", "image_url": data_uri(files[0]), "detail": "low"}
    messages = [system, {"role": "user", "type": "message", "content": [{"type": "input_text", "text": "Go."}, image]}]

    def answer(schema=None):
        text = {"text": {"format": {"type": "json_schema", "name": "v1", "schema": schema}}} if schema else {}
        options = {"max_output_tokens": 512, "temperature": 0.1, "top_p": 0.9, "reasoning": {"effort": "low"}}
        return client.responses.create(model="short", input=messages, **options, **text).output_text

    (expected,) = captioner(files[0], return_details=True)
    assert answer() == expected["generated_text"]
    assert json.loads(answer(LABELS)) == {"labels": [{"name": tag} for tag in expected["tags"]]}
    with pytest.raises(openai.BadRequestError, match="nsfw"):
        answer(LABELS | {"required": ["nsfw"]})


def test_idle_and_slow_connections_are_closed_but_not_one_that_waits_for_the_model(captioner, files):
    with serve(Service(captioner, {}, replace(SMALL, idle_seconds=0.5))) as server:
        with model_held(captioner) as reached:
            waiting = sent(server.url, files[0])
            reached.wait()
            answered = connected(server.url, b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n")
            assert answered.recv(4096).startswith(b"HTTP/1.1 200")
            answered.sendall(b"GET /he")
            for connection in (connected(server.url), connected(server.url, b"POST / HT"), answered):
                wait_until_closed(connection)
        assert answer_of(waiting)[0] == 200


@pytest.mark.parametrize("start", [b"", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"])
def test_slow_connections_give_way_when_there_are_too_many(captioner, files, monkeypatch, start):
    monkeypatch.setattr("ttllcap_hf.web.server.app.SPARE_CONNECTIONS", 4)
    with serve(Service(captioner, {}, replace(SMALL, max_queue=2, idle_seconds=600))) as server, ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connected(server.url, start))
            assert post(server.url, path="/health", method="GET")[0] == 200
        assert post(server.url, files[0])[0] == 200


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(captioner, files):
    expected = [(200, output) for output in captioner(files)]
    with serve(Service(captioner, {}, replace(SMALL, max_queue=13))) as server:
        with model_held(captioner) as reached:
            connections = [sent(server.url, files[0])]
            reached.wait()
            connections += [sent(server.url, file) for file in files[1:]]
            assert post(server.url, b"no image")[0] == 400
            leaving = sent(server.url, files[0])
            health(server.url, queued=13, held_bytes=0)
            assert post(server.url, files[0])[0] == 503
            leaving.close()
            health(server.url, queued=12)
        assert list(map(answer_of, connections)) == expected
        assert health(server.url, queued=0).items() >= {"images": 12, "batches": 2}.items()


def test_a_job_that_breaks_its_batch_fails_alone(service, captioner, files):
    good, other = service.job(files[0]), service.job(files[0], k=1)
    broken = replace(good, pixels={name: values[:, :2] for name, values in good.pixels.items()})

    async def outcomes():
        batcher = Batcher(service, None)
        with ExitStack() as stack:
            futures = [stack.enter_context(batcher.queued(job)) for job in (broken, other, good)]
            running = asyncio.create_task(batcher.run())
            await asyncio.wait([running, asyncio.gather(*futures)], return_when=asyncio.FIRST_COMPLETED)
            return [future.result() for future in futures]

    with ThreadPoolExecutor(1) as pool:  # A browser test may have left a loop in this thread.
        found = pool.submit(asyncio.run, outcomes()).result()
    assert found == [None, captioner(files[0], k=1), captioner(files[0])]


def test_unfinished_uploads_are_bounded_in_memory_and_time(url, captioner, files):
    stalled = [sent(url, bytes(10**6 - 1), Content_Length=10**6) for _ in range(BODIES_IN_MEMORY)]
    health(url, held_bytes=BODIES_IN_MEMORY * (10**6 - 1), queued=0)
    assert post(url, files[0])[0] == 503
    for connection in stalled:
        connection.close()
    health(url, held_bytes=0)
    assert post(url, files[0])[0] == 200
    with serve(Service(captioner, {}, replace(SMALL, upload_seconds=0.05))) as server:
        assert post(server.url, b"a start", Content_Length=99)[0] == 408


def test_stopping_answers_those_that_wait(service, captioner, files):
    with ExitStack() as holding, serve(service) as server:
        holding.enter_context(model_held(captioner))
        connections = [sent(server.url, file) for file in files[:3]]
        health(server.url, queued=3)
        threading.Timer(0.3, holding.pop_all().close).start()
    assert [answer_of(connection)[0] for connection in connections] == [200] * 3


def test_what_cannot_work_stops_the_command(ttllcap, checkpoint, monkeypatch):
    refused(ttllcap("serve", "--port", 0, "--model", checkpoint, "--max_new_tokens", 9999), "max_new_tokens")
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    refused(ttllcap("serve", "--port", 0), 'pip install ".[serve]"')
    monkeypatch.setenv("TTLLCAP_SERVE_TOKEN", "")
    refused(ttllcap("serve", "--port", 0), "The token must be")


@pytest.mark.skipif(os.name == "nt", reason="The container's command needs a POSIX shell.")
def test_the_containers_command_serves_the_repository(
    root, ttllcap, checkpoint, captioner, files, tmp_path, monkeypatch
):
    line = (root / "Dockerfile").read_text().partition("\nENTRYPOINT ")[2]
    (tmp_path / "ttllcap").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "ttllcap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def arguments(repository, *flags):
        command = [part.replace("/repository", str(repository)) for part in json.loads(line)]
        return subprocess.check_output([*command, *flags], text=True).splitlines()

    assert arguments(tmp_path / "none") == ["serve", "--host", "0.0.0.0", "--port", "8000"]
    answers = []
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(
        "ttllcap_hf.web.hosting.Running.wait", lambda server: answers.append(post(server.url, files[0]))
    )
    assert ttllcap(*arguments(checkpoint, "--host", "127.0.0.1", "--port", "0", "--device", "cpu"))[0] == 0
    assert answers == [(200, captioner(files[0]))]


def test_the_benchmark_runs_the_command_loses_nothing_and_ends_it(root, checkpoint, photos, capsys):
    main = runpy.run_path(root / "benchmarks" / "serving.py")["main"]
    assert main([str(photos), "--model", str(checkpoint), "--device", "cpu", "--timed", "32", "--requests", "40"]) == 0
    out = capsys.readouterr().out
    assert "same caption: 32 of 32" in out and "24 captioned, 12 refused, 4 left, 0 lost, 0 swapped" in out
