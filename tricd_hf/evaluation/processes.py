"""The processes that `accelerate launch` or torchrun started. They share the output folder."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from tricd_hf.errors import TriCDError

T = TypeVar("T")


class Processes:
    def __init__(self) -> None:
        self.count = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0)) if self.count > 1 else 0
        self.is_main = self.rank == 0

    def share_of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.count]

    def device(self, asked: str | None) -> str | None:
        """Each process takes the GPU of its own number."""
        if self.count == 1 or asked not in (None, "cuda"):
            return asked
        import torch

        gpus = torch.cuda.device_count()
        if not gpus:
            return asked
        index = int(os.environ.get("LOCAL_RANK", 0)) % gpus
        torch.cuda.set_device(index)  # Otherwise every process also takes memory on GPU 0.
        return f"cuda:{index}"

    def on_main(self, work: Callable[[], T]) -> T:
        """Once all have arrived, the main process works, and all get its result or its error."""
        if self.count == 1:
            return work()
        import torch.distributed as group

        if not group.is_initialized():
            # One process may finish its videos hours before another.
            group.init_process_group("gloo", timeout=timedelta(days=7))
            atexit.register(group.destroy_process_group)
        group.barrier()
        outcome: list[Any] = [None, None]
        if self.is_main:
            try:
                outcome[0] = work()
            except (TriCDError, OSError) as error:
                outcome[1] = str(error)
        group.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise TriCDError(outcome[1])
        return outcome[0]
