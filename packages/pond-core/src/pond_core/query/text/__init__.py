"""The text renderings of what reading returns."""
