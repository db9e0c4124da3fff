"""The code of scripts/bench. Jobs are listed in jobs.py."""
