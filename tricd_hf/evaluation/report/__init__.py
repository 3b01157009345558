"""From run folders to figures, tables and pages. Nothing here needs a model or a video."""
