"""Classifiers as learners and as plain objects that give probabilities."""
