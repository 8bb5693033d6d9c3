"""The study of a cohort."""
