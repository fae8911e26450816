"""Each library's way of doing the jobs. A module imports its library, and nothing else heavy."""
