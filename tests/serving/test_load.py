import gc
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.serving.rig import LEFT, data_url, frames, serving, turn, until
from tests.tiny_models import tiny_model
from tricd_hf.backbones.registry import family_of
from tricd_hf.driver.driver import Driver
from tricd_hf.driver.local_model import LoadedModel
from tricd_hf.methods.prompt import Prompt
from tricd_hf.methods.resolver import MethodResolver
from tricd_hf.serving import videos

QUESTIONS = [f"Is there a {thing}?" for thing in ("dog", "dog bowl", "cat", "tall tree")]


def gist(response):
    """What must be equal, and the numbers that must be close."""
    body = response.json()
    if response.status_code != 200:
        return (response.status_code, body), []
    (choice,) = body["choices"]
    numbers = [entry["logprob"] for entry in choice.pop("logprobs")["content"]]
    for name in ("probabilities", "margins"):
        numbers += body["tricd"].pop(name).values()
    return (choice, body["usage"], body["tricd"]), numbers


def assert_same(got, alone):
    assert got[0] == alone[0] and got[1] == pytest.approx(alone[1], abs=1e-4)


def test_waiting_closed_questions_share_one_pass_and_a_bad_one_fails_alone(server, clips):
    def ask(text):
        return gist(server.post(turn(text, clips[0]), max_tokens=1, logprobs=True))

    def together(texts):
        with ThreadPoolExecutor(len(texts)) as pool, server.paused():
            results = pool.map(ask, texts, timeout=120)
            until(lambda: server.waiting == len(texts))
        return list(results)

    model = server.service.driver.model.family.model
    texts = [*QUESTIONS, f"Is there a {'big ' * 9000}dog?"]
    alone = list(map(ask, texts))
    passes = {}
    for count in (1, 4, 5):
        server.service.driver.model.forget()
        with model.register_forward_hook(
            lambda *call, n=count: passes.update({n: passes.get(n, 0) + 1})
        ):
            results = together(texts[:count])
        for got, own in zip(results, alone, strict=False):
            assert_same(got, own)
    assert passes[1] == passes[4] < passes[5]
    assert alone[-1][0][0] == 400


@pytest.mark.parametrize("name", ["qwen2_vl", "qwen3_5"])
def test_prompts_that_were_read_together_go_on_as_alone(name):
    driver = Driver(LoadedModel(family_of(*tiny_model(name))))
    footage = driver.footage(frames(0).repeat(2, 1))
    prompts = [*map(Prompt, QUESTIONS[:2]), Prompt(LEFT, ("Yes", "No"))]
    prompts.append(Prompt(LEFT, history=(("system", "Be brief."),)))
    resolvers = [MethodResolver.create(method, None) for method in ("auto", "tcd")]
    tasks = [(prompt, resolver) for prompt in prompts for resolver in resolvers]

    def scores():
        seen = []
        watch = [lambda ids, scores: seen.append(scores[0].clone()) or scores]
        answers = driver.ask(footage, tasks, max_new_tokens=3, logits_processor=watch)
        return torch.cat([*seen, *(torch.tensor(each.mixed).float() for each in answers)])

    alone = scores()
    driver.model.forget()
    read = [each for prompt, resolver in tasks for each in resolver.prompts_for(prompt)]
    with driver.model.open(footage.video) as backend, backend.prefilled(read):
        torch.testing.assert_close(scores(), alone, atol=2e-4, rtol=0)


def test_32_clients_get_what_each_would_alone_and_memory_is_level(tiny, clips, monkeypatch):
    monkeypatch.setattr(videos, "KEPT_BYTES", 50_000)
    short = {"max_tokens": 1, "logprobs": True}
    bodies = [{"messages": [turn(text, c)], **short} for text in QUESTIONS for c in clips]
    bodies += [
        {"messages": [turn(LEFT, clips[0])], **short, "max_tokens": 2},
        {"messages": [turn("Hi")], **short, "max_tokens": 2, "temperature": 1, "seed": 5},
        {"messages": [turn(LEFT, data_url(clips[0].read_bytes()[:99]))]},
        {"messages": [turn(LEFT, clips[0])], "logit_bias": {"99999": 1}},
        {"messages": [turn(LEFT, clips[1])], "n": 3},
        {"messages": "Hi"},
    ]
    weights = [1] * (len(bodies) - 4) + [4] * 4  # Half are broken, which also keeps the test quick.
    with serving(tiny.model, cache_bytes=600_000) as server, ThreadPoolExecutor(32) as clients:
        alone = [gist(server.post(**body)) for body in bodies]

        def one(seed):
            rng = random.Random(seed)
            if seed % 25 == 0:
                long = {"messages": [turn("Why?", rng.choice(clips))], "max_tokens": 4000}
                with server.sent(long | {"stream": seed % 2 == 0}):
                    return server.http.get("models")
            if seed % 25 == 1:  # New videos keep the caches turning over.
                return server.post(turn("Why?", images=frames(seed, 1)), max_tokens=1)
            (number,) = rng.choices(range(len(bodies)), weights)
            return assert_same(gist(server.post(**bodies[number])), alone[number])

        def memory_after(seeds):
            assert all(r is None or r.status_code == 200 for r in clients.map(one, seeds))
            server.post(turn("Hi"))
            gc.collect()
            tensors = [each for each in gc.get_objects() if type(each) is torch.Tensor]
            return sum(each.nbytes for each in tensors), sys.getallocatedblocks()

        before, after = memory_after(range(300)), memory_after(range(300, 1000))
    # One leaked request would hold hundreds of blocks, and one leaked video 100,000 bytes.
    assert after[0] - before[0] < 600_000 and after[1] - before[1] < 700 * 10
