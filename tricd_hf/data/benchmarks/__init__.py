"""Public video benchmarks. Each name is a module here with a `load` function."""

NAMES = ("vsibench", "videommmu", "mmvu", "mvbench", "tempcompass", "videomme", "videohallucer")
