"""The dataset card and loading script. These files also run without tricd_hf."""
