"""A plugin that makes each tool a method of its own, to compare them in one run.

tricd eval probes --split validation --plugin examples/one_method_a_tool.py \\
    --method plain --method only-blur --method only-reverse --out runs/tools
"""

from tricd_hf import Method, register_method

TOOLS = (
    "sample", "reverse", "shuffle", "blur", "noise", "grayscale", "mirror_horizontal",
    "mirror_vertical",
)  # fmt: skip

# Pinned, so that a policy in the same run steers none of them.
PINNED = ("tools", "alpha_positive", "alpha_negative", "beta", "weighting", "plausibility")

for tool in TOOLS:
    register_method(Method(f"only-{tool}", tools=[tool], pinned=PINNED))
