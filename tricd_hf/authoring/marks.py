"""Columns that the steps add to a question, and read from each other."""

LABEL_SOURCE = "label_source"
MODEL_LABELLED, REVIEWED = "model-labelled", "reviewed"
CAPTION = "caption"
LANGUAGE = "language"
ALSO_RIGHT = "also_right"
"""Further true answers, which are not among the options."""
