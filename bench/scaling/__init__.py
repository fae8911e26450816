"""How time and memory grow with rows, columns, workers and blocks."""
