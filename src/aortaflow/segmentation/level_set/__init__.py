"""The velocity-based level set."""
