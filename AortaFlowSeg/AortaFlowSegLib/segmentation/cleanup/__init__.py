"""From either method's raw outline to the aorta alone, with a clinician's corrections."""
