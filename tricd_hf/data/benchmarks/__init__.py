"""Public video benchmarks, and the Video-ToC protocol for evaluating on them."""
