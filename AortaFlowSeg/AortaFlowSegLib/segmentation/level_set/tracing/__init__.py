"""The aorta's path, wall and valve, which guide the level set."""
