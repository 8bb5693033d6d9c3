"""The analysis of a whole cohort."""
