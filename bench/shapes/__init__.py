"""The common jobs on tables of awkward shapes, each beside the same job in Polars."""
