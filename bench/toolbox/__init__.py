"""Each cleaning, transforming and relational job beside its fastest peer.

A module here has `CASES`: for each job's name, our function and the peer's. Both take the folder of
the labelled table and a path to write to. The peer's docstring names it, and says how it differs.
A module may also have `prepare(data)`, for further inputs, which it puts beside that folder.
"""
