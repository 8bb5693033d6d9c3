"""What an image measures, by the rules of its maker. One file per maker."""
