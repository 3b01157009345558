"""GLM-4.1V, GLM-4.5V and GLM-4.6V."""

from tricd_hf.backbones.family import Clip, Inputs, image_beside_video
from tricd_hf.backbones.merged_patches import MergedPatches


class GLM4V(MergedPatches):
    model_types = ("glm4v", "glm4v_moe", "glm46v")

    def placeholder(self, modality: str) -> int:
        return self.model.config.image_token_id  # for frames too

    def clips(self, inputs: Inputs) -> list[Clip | None]:
        if inputs.get("pixel_values") is not None:
            raise image_beside_video(self)
        return super().clips(inputs)
