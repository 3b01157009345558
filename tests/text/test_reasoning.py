import pytest

from tricd_hf.text.reasoning import OPENINGS, closing_tag, split_reasoning


@pytest.mark.parametrize(
    ("reply", "reasoning", "text"),
    [
        ("A 10² m field, ﬁne.\n\nTwo  dogs.", "", "A 10² m field, ﬁne.\n\nTwo  dogs."),
        ("[Analysis] A dog, if x <| y |> z.", "", "[Analysis] A dog, if x <| y |> z."),
        ("<think>\nA cat?\n</think>\n\nA dog.", "A cat?", "A dog."),
        ("A cat?\n</think>\n\nA dog.", "A cat?", "A dog."),
        ("<think>A cat, or", "A cat, or", ""),
        ("<think></think>A dog.", "", "A dog."),
        ("A dog.<think>A cat?</think> It runs.", "A cat?", "A dog.\nIt runs."),
        ("<think>One</think>Two</think>A dog.", "One\nTwo", "A dog."),
        ("A <|begin_of_box|>dog<|end_of_box|> runs.<|im_end|>", "", "A dog runs."),
        ("<think>A cat?</think><answer>A dog.</answer>", "A cat?", "A dog."),
        ("<locate>0-4 s <answer>B</answer>", "0-4 s", "B"),
        ("<think>Is it <answer>B</answer>", "Is it <answer>B</answer>", ""),
        *((f"{tag}A cat?{closing_tag(tag)}A dog.", "A cat?", "A dog.") for tag in OPENINGS),
    ],
)
def test_reasoning_and_markers_leave_the_text(reply, reasoning, text):
    assert split_reasoning(reply) == (reasoning, text)
