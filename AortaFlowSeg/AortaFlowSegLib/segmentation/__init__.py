"""From a prepared exam to a mask of the aorta."""
