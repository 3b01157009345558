"""The one way from a video and a question, or a text, to the result."""
