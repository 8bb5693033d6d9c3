"""The `aortaflow` command."""
