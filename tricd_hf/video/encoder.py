"""The image-text model that a search compares frames and queries with."""

import logging
import threading
from functools import cache
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoProcessor

from tricd_hf import defaults
from tricd_hf.devices import choose_dtype, first_device
from tricd_hf.errors import TriCDError
from tricd_hf.files import user_path
from tricd_hf.hub import explained, load_whole, model_revision

MODEL_TYPES = ("siglip", "clip")  # SigLIP 2 at a fixed resolution has SigLIP's type.

_loading = threading.Lock()
# transformers warns of two token ids in its own default SigLIP config, which no checkpoint uses.
logging.getLogger("transformers.configuration_utils").addFilter(
    lambda record: "(between 0 and 31999), got 4940" not in record.getMessage()
)


class ImageTextEncoder:
    """Embeds frames and texts as vectors of length 1, whose product says how well they match.

    It takes one at a time, since in half precision a result depends on the rest of its batch.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        with explained(name, ValueError):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            if config.model_type not in MODEL_TYPES:
                raise TriCDError(f"{name} is no SigLIP or CLIP model of a fixed resolution.")
            self._processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        dtype = choose_dtype(None, str(device))
        self.identity = f"{model_revision(name)} {device.type} {dtype}"
        self.side: int = config.vision_config.image_size
        self._model = load_whole(AutoModel, name, config=config, dtype="auto")
        self._lock = threading.Lock()  # A tokenizer that pads cannot be shared between threads.
        # Half of SigLIP 2's weights are its table of tokens. Left as it was loaded, the table stays
        # mapped from the file, and only the rows that queries use are ever read.
        embeddings = self._model.text_model.embeddings
        table, embeddings.token_embedding = embeddings.token_embedding, None
        self._model.to(device, dtype)
        table.register_forward_pre_hook(lambda _, tokens: tokens[0].cpu())
        table.register_forward_hook(lambda _, tokens, rows: rows.to(device, dtype))
        embeddings.token_embedding, self._placement = table, (device, dtype)

    def embed_frame(self, frame: np.ndarray) -> np.ndarray:
        inputs = self._processor.image_processor(
            np.ascontiguousarray(frame), input_data_format="channels_last", return_tensors="pt"
        )
        return self._embed(self._model.get_image_features, inputs.pixel_values.to(*self._placement))

    def embed_text(self, text: str) -> np.ndarray:
        # SigLIP was trained on lower case, padded to its full length, and is far worse otherwise.
        length = self._model.config.text_config.max_position_embeddings
        with self._lock:
            tokens = self._processor.tokenizer(
                text.lower(), padding="max_length", max_length=length, truncation=True
            ).input_ids
        inputs = torch.tensor([tokens], device=self._placement[0])
        return self._embed(self._model.get_text_features, inputs)

    @torch.inference_mode()
    def _embed(self, tower: Any, inputs: torch.Tensor) -> np.ndarray:
        with torch.autocast(inputs.device.type, enabled=False):  # A caller's is for its own model.
            vector = tower(inputs).pooler_output[0]
        return torch.nn.functional.normalize(vector.float(), dim=0).cpu().numpy()


def load_encoder(name: str | None, device: str | torch.device | None) -> ImageTextEncoder:
    """The encoder with this Hub id or in this folder. Each is loaded once a process."""
    name, where = str(name or defaults.SEARCH_MODEL), first_device(device)
    try:
        with _loading:
            return _load(str(user_path(name)) if name.startswith("~") else name, where)
    except TriCDError as error:
        raise TriCDError(
            f"The model that searches long videos cannot be loaded. {error} Name another with "
            'search_model (--search-model), or take even frames: sampling="ends" (--sampling ends).'
        ) from error


_load = cache(ImageTextEncoder)
