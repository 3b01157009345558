"""The controller, which scores tools (Algorithm 1), and the gate, which sets beta."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from tricd_hf.policy.config import Sizes


class CrossAttention(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.width
        self.query_norm = nn.LayerNorm(width)
        self.memory_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, sizes.heads, sizes.dropout, batch_first=True)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Dropout(sizes.dropout),
        )

    def forward(self, queries: Tensor, memory: Tensor, padding: Tensor | None = None) -> Tensor:
        memory = self.memory_norm(memory)
        attended, _ = self.attention(
            self.query_norm(queries), memory, memory, key_padding_mask=padding, need_weights=False
        )
        queries = queries + attended
        return queries + self.mlp(queries)


class Controller(nn.Module):
    """Learned queries attend to the prompt, and then to each tool's description."""

    def __init__(self, hidden_size: int, tools: int, outputs: int, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.width
        self.project = nn.Linear(hidden_size, width)
        self.queries = nn.Parameter(0.02 * torch.randn(sizes.queries, width))
        self.type_embeddings = nn.Parameter(0.02 * torch.randn(2, width))  # prompt, tool
        self.id_embeddings = nn.Parameter(torch.randn(tools, 1, width))
        self.conditioning = nn.ModuleList(CrossAttention(sizes) for _ in range(sizes.blocks))
        self.routing = nn.ModuleList(CrossAttention(sizes) for _ in range(sizes.blocks))
        self.head = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, outputs)
        )

    def forward(self, hidden: Tensor, mask: Tensor, descriptions: Tensor) -> Tensor:
        batch, tools = len(hidden), len(descriptions)
        prompt = self.project(hidden) + self.type_embeddings[0]  # [batch, length, width]
        queries = self.queries.expand(batch, -1, -1)  # [batch, queries, width]
        for block in self.conditioning:
            queries = block(queries, prompt, ~mask)

        described = self.project(descriptions) + self.type_embeddings[1] + self.id_embeddings
        described = described.repeat(batch, 1, 1)  # [batch * tools, tokens, width]
        queries = queries.repeat_interleave(tools, dim=0)
        for block in self.routing:
            queries = block(queries, described)
        return self.head(queries.mean(1)).unflatten(0, (batch, tools))  # [batch, tools, outputs]


class Gate(nn.Module):
    """An MLP on the mean hidden state."""

    def __init__(self, hidden_size: int, outputs: int, sizes: Sizes) -> None:
        super().__init__()
        widths = (hidden_size, *sizes.gate)
        layers = [(nn.Linear(*pair), nn.GELU()) for pair in pairwise(widths)]
        self.mlp = nn.Sequential(*sum(layers, ()), nn.Linear(widths[-1], outputs))

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        mean = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.mlp(mean)  # [batch, outputs]
