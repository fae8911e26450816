"""Plans, the planner that fuses passes, and the only code that builds Dask graphs."""
