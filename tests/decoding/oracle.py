"""TriCD from its definition: one sample, no cache, and only the model's own processor and forward.

Of the package it uses just the two saliency functions, which have tests of their own.
"""

from dataclasses import replace

import torch
from torch.nn.functional import adaptive_avg_pool2d, interpolate, pad

from tests.decoding.rig import assert_same_scores
from tricd_hf.video.saliency_maps import motion_saliency, spatial_saliency


def reverse(frames):
    return frames[::-1]


def centered(saliency):
    return 1 + saliency - saliency.mean()


@torch.no_grad()
def logits(rig, inputs, tokens):
    """[len(tokens), vocabulary]: the logits from which each of `tokens` would be chosen."""
    inputs, said = dict(inputs), tokens[None, :-1]
    inputs["input_ids"] = torch.cat([inputs["input_ids"], said], dim=1)
    for key, value in (("attention_mask", 1), ("mm_token_type_ids", 0)):
        if key in inputs:
            inputs[key] = pad(inputs[key], (0, said.shape[1]), value=value)
    return rig.model(**inputs, use_cache=False).logits[0, -len(tokens) :].float()


def negative(rig, prompt, tokens, edit=reverse):
    inputs = rig.inputs(prompt)
    edited = rig.inputs(replace(prompt, frames=edit(prompt.frames).copy()))
    # Only the pixels change: VideoLLaMA3 would otherwise drop other tokens.
    pixels = {key: value for key, value in edited.items() if key.startswith("pixel_values")}
    return logits(rig, {**inputs, **pixels}, tokens)


def video_places(rig, prompt):
    """Where the video's tokens stand in the prompt."""
    config, ids = rig.model.config, rig.inputs(prompt)["input_ids"][0]
    places = (ids == getattr(config, "video_token_id", -1)).nonzero()[:, 0]
    if len(places):
        return places
    places = (ids == config.image_token_id).nonzero()[:, 0]
    if prompt.image is None:
        return places
    image_alone = rig.inputs(replace(prompt, frames=None))["input_ids"]
    return places[int((image_alone == config.image_token_id).sum()) :]


def weights(rig, prompt, beta=0.5, weighting=centered):
    """One factor for each of the video's tokens in the prompt."""
    inputs = rig.inputs(prompt)
    spatial = _on_grid(rig, prompt, spatial_saliency(prompt.frames, rig.dino))
    motion = _on_grid(rig, prompt, motion_saliency(prompt.frames))
    saliency = beta * spatial + (1 - beta) * motion
    factors = weighting(saliency[inputs.get("video_compression_mask", ...)])
    return pad(factors, (0, 1), value=1) if rig.name == "llava_onevision" else factors


def _on_grid(rig, prompt, maps):
    maps, inputs = torch.tensor(maps), rig.inputs(prompt)
    if "video_grid_thw" in inputs:
        steps, height, width = inputs["video_grid_thw"][0].tolist()
        by_frame = adaptive_avg_pool2d(maps, (height // 2, width // 2))
        return by_frame.unflatten(0, (steps, -1)).mean(1).flatten()
    if rig.name == "llava_onevision":
        return interpolate(adaptive_avg_pool2d(maps, 7)[None], 4, mode="bilinear").flatten()
    if rig.name == "molmo2":
        return adaptive_avg_pool2d(adaptive_avg_pool2d(maps, 9), 3).flatten()
    side = round((len(video_places(rig, prompt)) / len(maps)) ** 0.5)
    return adaptive_avg_pool2d(maps, side).flatten()


def positive(rig, prompt, tokens, factors):
    """The video's features are scaled where they enter the language model."""
    places = video_places(rig, prompt)

    def scale(module, arguments, keywords):
        embeddings = keywords["inputs_embeds"]
        scales = torch.ones(*embeddings.shape[:2], 1)
        scales[0, places, 0] = factors
        base = 0
        if rig.name == "molmo2":  # it adds features to the placeholder's embedding
            base = rig.model.get_input_embeddings()(torch.tensor(rig.model.config.image_token_id))
        keywords["inputs_embeds"] = (base + (embeddings - base) * scales).to(embeddings.dtype)
        if deeper := keywords.get("deepstack_visual_embeds"):
            visual = scales[keywords["visual_pos_masks"]]
            keywords["deepstack_visual_embeds"] = [(x * visual).to(x.dtype) for x in deeper]
        return arguments, keywords

    with rig.model.get_decoder().register_forward_pre_hook(scale, with_kwargs=True):
        return logits(rig, rig.inputs(prompt), tokens)


def contrast(rig, prompt, tokens, alphas=(0.8, 0.4), edit=reverse, **saliency):
    """The formula, [len(tokens), vocabulary]."""
    q = original = logits(rig, rig.inputs(prompt), tokens)
    if prompt.frames is not None and alphas[0]:
        factors = weights(rig, prompt, **saliency)
        q = q + alphas[0] * (positive(rig, prompt, tokens, factors) - original)
    if prompt.frames is not None and alphas[1]:
        q = q + alphas[1] * (original - negative(rig, prompt, tokens, edit))
    return q


def cut_off(q, original, share):
    probabilities = original.softmax(-1)
    return q.masked_fill(probabilities < share * probabilities.amax(-1, keepdim=True), -torch.inf)


def check(rig, prompt, result, row=0, tolerance=1e-4, **definition):
    """Assert that a row's scores are the formula's, which differs clearly from the plain model."""
    tokens = result.tokens[row]
    expected = contrast(rig, prompt, tokens, **definition)
    assert_same_scores(result.scores[row], expected, tolerance)
    if prompt.frames is not None:
        assert (expected - logits(rig, rig.inputs(prompt), tokens)).abs().max() > 0.01


def beam_search(rig, prompt, width, steps, **definition):
    """The `width` best pairs of a summed log-probability and its tokens."""
    beams = [(0.0, [])]
    for _ in range(steps):
        longer = []
        for total, tokens in beams:
            q = contrast(rig, prompt, torch.tensor([*tokens, 0]), **definition)[-1]
            values, best = q.log_softmax(-1).topk(width)
            longer += [
                (total + float(v), [*tokens, int(t)]) for v, t in zip(values, best, strict=True)
            ]
        beams = sorted(longer, reverse=True)[:width]
    return beams
