"""From a segmented aorta to numbers."""
