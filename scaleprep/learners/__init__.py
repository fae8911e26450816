"""Generators that steps and verbs share. Each yields summaries and returns what it learned."""
