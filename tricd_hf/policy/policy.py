"""The policy: which tools, beta and alphas suit a question."""

from itertools import product
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from tricd_hf.errors import TriCDError, warn_once
from tricd_hf.files import digest, user_path, write_json, write_text
from tricd_hf.hub import model_revision, upload
from tricd_hf.policy import storage
from tricd_hf.policy.card import model_card
from tricd_hf.policy.config import PolicyConfig
from tricd_hf.policy.network import Controller, Gate
from tricd_hf.records import shared
from tricd_hf.video.tools import as_tools

Action = dict[str, Any]
"""Some of a `Method`'s settings. The next two leave a branch out."""
NO_NEGATIVE: Action = {"tools": (), "alpha_negative": 0.0}
NO_POSITIVE: Action = {"alpha_positive": 0.0}
BETA_DECIMALS = 2
"""So that questions can share a positive branch, and the store can serve it again."""


class TriCDPolicy(nn.Module):
    """A small add-on beside a frozen model. `tricd train` makes one.

    ```python
    TriCD(model, processor, policy=TriCDPolicy.from_pretrained("my-policy"))
    ```

    Args:
        config: What a policy's config.json holds.
    """

    descriptions: Tensor
    hidden_mean: Tensor
    hidden_scale: Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.config = config
        self.tools = as_tools(config.tools)
        self.settings = config.settings.model_dump(exclude_none=True)
        self._checked: set[str] = set()
        if not self.reads_hidden_states:
            return
        width, sizes, on_grid = config.hidden_size, config.sizes, config.objective == "expected"
        per_tool = len(config.grid.alphas_negative) if on_grid else 1
        self.controller = Controller(width, len(self.tools), per_tool, sizes)
        betas = len(self.positive_actions) - 1 if on_grid else 1
        self.gate = Gate(width, betas, sizes) if betas else None
        # Set once before training: the descriptions as the frozen model encodes them, and the
        # statistics that standardise its hidden states.
        shape = (len(self.tools), sizes.description_tokens, width)
        self.register_buffer("descriptions", torch.zeros(shape))
        self.register_buffer("hidden_mean", torch.zeros(width))
        self.register_buffer("hidden_scale", torch.ones(width))

    @property
    def reads_hidden_states(self) -> bool:
        return self.config.objective != "fixed"

    @property
    def negative_actions(self) -> list[Action]:
        """What an `expected` policy picks from, in the order of its logits."""
        pairs = product(self.tools, self.config.grid.alphas_negative)
        chosen = [{"tools": (tool,), "alpha_negative": alpha} for tool, alpha in pairs]
        return [NO_NEGATIVE, *chosen]

    @property
    def positive_actions(self) -> list[Action]:
        pairs = product(self.config.grid.betas, self.config.grid.alphas_positive)
        chosen = [{"beta": beta, "alpha_positive": alpha} for beta, alpha in pairs]
        return [NO_POSITIVE, *chosen]

    def positive_choices(self) -> list[Action]:
        """One choice for each kind of positive branch that `choose` can give."""
        actions: dict[str, list[Action]] = {"fixed": [{}], "reinforce": [{"beta": 0.5}]}
        chosen = actions.get(self.config.objective, self.positive_actions)
        return [self.settings | action for action in chosen]

    def forward(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The controller's and the gate's logits for `hidden`, [batch, length, width].

        `mask` is true where `hidden` is no padding. An `expected` policy gives one logit for
        each of `negative_actions` and of `positive_actions`; a `reinforce` policy one for each
        tool, and one for beta.
        """
        hidden, descriptions = (
            (states - self.hidden_mean) / self.hidden_scale
            for states in (hidden, self.descriptions)
        )
        negative = self.controller(hidden, mask, descriptions).flatten(1)
        positive = self.gate(hidden, mask) if self.gate else negative[:, :0]
        if self.config.objective == "expected":  # leaving a branch out has the logit 0
            return pad(negative, (1, 0)), pad(positive, (1, 0))
        return negative, positive

    @torch.no_grad()
    def choose(self, hidden: Tensor | None, question_start: int = 0) -> Action:
        """The settings for the prompt whose last hidden states are `hidden`, [length, width]."""
        if not self.reads_hidden_states:
            return self.settings | {"tools": self.tools}
        assert hidden is not None
        start = min(question_start, len(hidden) - 1) if self.config.context == "question" else 0
        states = hidden[None, start:].float()
        mask = states.new_ones(states.shape[:2], dtype=torch.bool)
        with torch.autocast(states.device.type, enabled=False):  # it could flip a close choice
            negative, positive = self.to(states.device).eval()(states, mask)
        return self.settings | self.decide(negative[0], positive[0])

    def decide(self, negative: Tensor, positive: Tensor) -> Action:
        """The action that inference takes for one row of `forward`'s logits."""
        if self.config.objective == "expected":
            return (
                self.negative_actions[int(negative.argmax())]
                | self.positive_actions[int(positive.argmax())]
            )
        probabilities, ranking = negative.softmax(-1).sort(descending=True)
        count = int((probabilities.cumsum(-1) < self.config.threshold).sum()) + 1
        # In the order of the list, as training applies them.
        tools = tuple(self.tools[index] for index in sorted(ranking[:count].tolist()))
        return {"tools": tools, "beta": round(float(positive.sigmoid()), BETA_DECIMALS)}

    def check_architecture(self, model_config: Any) -> None:
        config = self.config
        found = (model_config.model_type, model_config.get_text_config().hidden_size)
        if found != (config.model_type, config.hidden_size):
            raise TriCDError(
                f"This policy is for {config.base_model} ({config.model_type}, width "
                f"{config.hidden_size}), and the model is {found[0]} of width {found[1]}. "
                "Train one for it with `tricd train`."
            )

    def check_model(self, model: Any) -> None:
        """Refuse another architecture. Warn, once, of another checkpoint or a lack of training."""
        self.check_architecture(model.config)
        config, name = self.config, model.name_or_path
        # A model that was loaded by its adapter's name goes by that name, also in a policy.
        is_ours = name == config.base_model and "+" in (config.base_revision or "")
        names_adapter = is_ours or Path(name, "adapter_config.json").is_file()
        if getattr(model, "peft_config", None) and not names_adapter:
            name += " with an adapter"
        if name in self._checked:
            return
        self._checked.add(name)
        is_same = Path(name).resolve() == Path(config.base_model).resolve()
        if config.is_for_folder and Path(name).is_dir():  # It may have moved, or been trained on.
            is_same, name = model_revision(name) == config.base_revision, f"the weights in {name}"
        if config.training is None:
            warn_once("This policy is untrained. Its random tools may do harm.")
        elif not is_same:
            warn_once(
                f"This policy was trained for {config.base_model}, not for {name}. "
                "Check its gain with `tricd eval`."
            )

    def check_settings(self, **settings: Any) -> None:
        """Warn, once, of each setting, such as `frames`, that had another value in training."""
        for name, value in settings.items():
            if (trained := (self.config.training or {}).get(name)) not in (None, value):
                flag = f"--{name.replace('_', '-')} {trained!r}"
                warn_once(f"This policy was trained with {flag}, and may do worse without.")

    def fingerprint(self) -> str:
        """Equal for policies that choose alike."""
        weights = b"".join(t.cpu().numpy().tobytes() for _, t in sorted(self.state_dict().items()))
        return digest(self.config.model_dump_json(exclude={"training"}).encode() + weights)

    def save_pretrained(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write model.safetensors, config.json and a model card.

        Args:
            folder: Where to write them.
            overwrite: Replace a policy that is there.
        """
        files = [Path(folder, name) for name in (storage.WEIGHTS, storage.CARD, storage.CONFIG)]
        if not overwrite and any(file.exists() for file in files):
            raise TriCDError(
                f"A policy already exists in {folder}. Choose another, or pass overwrite=True."
            )
        config = PolicyConfig(**shared(self.config.model_dump()))
        if (dino := self.settings.get("saliency_model")) and dino != config.settings.saliency_model:
            write_text(storage.saliency_note(config), str(user_path(dino).resolve()))
        storage.write_tensors(files[0], self.state_dict())
        write_text(files[1], model_card(config))
        write_json(files[2], config.model_dump())  # It comes last, as it marks a finished policy.

    @classmethod
    def from_pretrained(cls, name: str | PathLike[str], *, revision: str | None = None) -> Self:
        """Load a folder or a Hub repository, strictly.

        Args:
            name: A folder, a Hub id or a shipped policy's name.
            revision: A branch, tag or commit on the Hub.
        """
        folder = storage.locate(name, revision)
        with torch.device("meta"):  # draws nothing from the caller's random numbers
            policy = cls(PolicyConfig.read(folder / storage.CONFIG))
        policy.load_state_dict(storage.read_weights(folder, policy.state_dict()), assign=True)
        if (note := storage.saliency_note(policy.config)).is_file():
            policy.settings["saliency_model"] = note.read_text(encoding="utf-8")
        return policy.eval()

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload what `save_pretrained` writes, and return the repository's address.

        Args:
            repo_id: Such as "me/my-policy".
            private: Whether a new repository is private.
            token: By default that of `hf auth login`.
        """
        with TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return upload(Path(folder), repo_id, "model", private, token)
