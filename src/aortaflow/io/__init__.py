"""Files to and from exams and masks."""
