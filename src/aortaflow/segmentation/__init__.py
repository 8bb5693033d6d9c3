"""From a prepared exam to a mask of its aorta."""
