import torch
from transformers import DynamicCache

from tricd_hf.decoding.caches import select_rows
from tricd_hf.decoding.growing_layer import SPARE_TOKENS, grow_in_place


def states(tokens):
    return torch.randn(1, 2, tokens, 4), torch.randn(1, 2, tokens, 6)


def two_caches():
    """Ours and transformers' own, after the same prompt."""
    ours, theirs, prompt = DynamicCache(), DynamicCache(), states(5)
    for cache in (ours, theirs):
        cache.update(*prompt, 0)
    grow_in_place(ours)
    return ours, theirs


def test_it_holds_what_concatenation_gives_and_moves_only_when_full():
    ours, theirs = two_caches()
    held = []
    for tokens in [1] * (SPARE_TOKENS + 2) + [3 * SPARE_TOKENS, 2]:
        new = states(tokens)
        held.append(ours.update(*new, 0))
        torch.testing.assert_close(held[-1], theirs.update(*new, 0), rtol=0, atol=0)
    assert len({keys.data_ptr() for keys, _ in held}) == 3


def test_a_selection_and_its_source_grow_apart():
    ours, _ = two_caches()
    ours.update(*states(1), 0)
    selected = select_rows(ours, torch.tensor([0]))
    first, second = states(1), states(1)
    own_keys, _ = ours.update(*first, 0)
    other_keys, _ = selected.update(*second, 0)
    assert torch.equal(own_keys[..., -1:, :], first[0])
    assert torch.equal(other_keys[..., -1:, :], second[0])
    assert torch.equal(own_keys[..., :-1, :], other_keys[..., :-1, :])
