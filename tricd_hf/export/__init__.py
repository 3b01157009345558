"""Folders as they go to the Hub, which load with stock datasets and evaluate."""
