"""Verbs that put tables together, and take them apart."""
