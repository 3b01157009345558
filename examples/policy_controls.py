"""A plugin with the two controls that `tricd train` chose beside the shipped policy.

tricd eval probes --frames 2 --policy smolvlm2-500m --plugin examples/policy_controls.py \\
    --method plain --method tricd --method best-tool --method random-tool --out runs/policy
"""

from dataclasses import dataclass, replace

import numpy as np

from tricd_hf import Method, register_method

TOOLS = ("mirror_horizontal", "mirror_vertical")
SETTINGS = {
    "alpha_positive": 0,
    "alpha_negative": 0.4,
    "plausibility": 0.1,
    "pinned": ("tools", "alpha_positive", "alpha_negative", "beta", "weighting", "plausibility"),
}


@dataclass(frozen=True)
class OneOfTheTools(Method):
    def for_prompt(self, ids):
        rng = np.random.default_rng([self.seed, *ids.tolist()])
        return replace(self, tools=[TOOLS[rng.integers(len(TOOLS))]])


register_method(Method("best-tool", tools=["mirror_horizontal"], **SETTINGS))
register_method(OneOfTheTools("random-tool", **SETTINGS))
