"""The aorta as a tube around the flow."""
