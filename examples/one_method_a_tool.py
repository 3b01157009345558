"""A plugin that makes each tool a method of its own, to compare them in one run.

tricd eval probes --split validation --plugin examples/one_method_a_tool.py \\
    --method plain --method only-blur --method only-reverse --out runs/tools
"""

from tricd_hf import Method, register_method

TOOLS = (
    "sample", "reverse", "shuffle", "blur", "noise", "grayscale", "mirror_horizontal",
    "mirror_vertical",
)  # fmt: skip

for tool in TOOLS:
    register_method(Method(f"only-{tool}", tools=[tool], plausibility=0, pinned=("tools",)))
