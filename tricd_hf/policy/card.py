"""The model card of a policy."""

from tricd_hf.policy.config import PolicyConfig


def model_card(config: PolicyConfig) -> str:
    return f"# A TriCD policy for {config.base_model}\n"
