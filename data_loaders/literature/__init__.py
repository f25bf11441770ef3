"""Published corpora and studysets."""
