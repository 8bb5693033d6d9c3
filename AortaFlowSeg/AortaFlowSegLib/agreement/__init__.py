"""How well masks agree."""
