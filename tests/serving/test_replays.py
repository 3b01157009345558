"""Requests in the form in which Open WebUI, VLMEvalKit, lmms-eval, LangChain and vLLM send them."""

import base64
import io

import pytest
from PIL import Image

from tests.chat_server import chat_server
from tests.serving.rig import LEFT, captioned, frames, serving, turn
from tricd_hf.serving import limits
from tricd_hf.video.images import ImageList
from tricd_hf.video.reading import read_video

TOOL = {"type": "function", "function": {"name": "get_time", "parameters": {"type": "object"}}}
MOVED = "The video was put before the text of its message."


def jpeg(frame):
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG")
    return base64.b64encode(file.getvalue()).decode()


def images(**more):
    urls = [f"data:image/jpeg;base64,{jpeg(frame)}" for frame in frames(0, 3)]
    return [{"type": "image_url", "image_url": {"url": url, **more}} for url in urls]


def user(*parts, **more):
    content = [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]
    return {"role": "user", "content": content, **more}


def ignored(names):
    return f"These fields were ignored: {names}."


REQUESTS = {
    "Open WebUI": (
        {"messages": [user(LEFT, *images())], "tools": [TOOL], "tool_choice": "auto"},
        [ignored("tools"), MOVED],
    ),
    "VLMEvalKit": (
        {"messages": [user(*images(detail="low"), LEFT)], "n": 1, "temperature": 0},
        [ignored("detail")],
    ),
    "lmms-eval": (
        {"messages": [user(*images(), LEFT)], "max_tokens": 32768, "temperature": 0},
        ["max_tokens was lowered to 128, this server's limit."],
    ),
    "LangChain": (
        {
            "messages": [user(*images(detail="auto"), LEFT, name="ann")],
            "metadata": {"run": "1"},
            "service_tier": "auto",
            "parallel_tool_calls": False,
            "prompt_cache_key": "a",
            "tools": [],
        },
        [ignored("metadata, name, parallel_tool_calls, prompt_cache_key")],
    ),
    "vLLM's frames": (
        {"messages": [turn(LEFT, "data:video/jpeg;base64," + ",".join(map(jpeg, frames(0, 3))))]},
        [],
    ),
}


@pytest.mark.parametrize("client", REQUESTS)
def test_a_clients_request_gets_the_bare_requests_answer_and_notes(server, client, monkeypatch):
    monkeypatch.setattr(limits, "NEW_TOKENS", 128)
    body, notes = REQUESTS[client]
    bare = server.post(user(*images(), LEFT)).json()["tricd"]
    reply = server.post(**body).json()
    assert reply["tricd"]["probabilities"] == pytest.approx(bare["probabilities"])
    assert reply["tricd"]["notes"] == notes + bare["notes"]
    assert reply["usage"]["completion_tokens"] <= 128


def test_a_browsers_recording_with_vllms_number_of_frames(server, clips):
    data = base64.b64encode(clips[0].read_bytes()).decode()
    recording = turn(LEFT, f'data:video/mp4;codecs="avc1.42E01E, mp4a.40.2";base64,{data}')
    given = server.post(recording, media_io_kwargs={"video": {"num_frames": 3}}).json()["tricd"]
    assert given == server.post(turn(LEFT, clips[0]), tricd={"frames": 3}).json()["tricd"]
    assert given["frames"] == 3


def test_leading_system_turns_become_one_and_times_leave_the_text():
    opening = [{"role": "system", "content": "Be brief."}, {"role": "developer", "content": "Ok."}]
    with chat_server() as other, serving("served", endpoint=other.url) as proxy:
        proxy.chat(*opening, captioned("<30.0 seconds>", "<90.5 seconds>", text="Why?"))
    system, asked = other.requests[0].body["messages"]
    assert system == {"role": "system", "content": "Be brief.\n\nOk."}
    assert asked["content"][-1]["text"] == "Why?"


@pytest.mark.parametrize("times", [(30.0, 31.5, 90.0), (4.0, 4.0), (7.5,)])
def test_images_keep_the_times_that_they_were_given(times):
    video = read_video(ImageList(list(frames(0, len(times))), "The images", times), len(times))
    assert video.timestamps == pytest.approx(times) == video.metadata.timestamps
