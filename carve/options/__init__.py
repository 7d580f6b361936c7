"""Every option, declared once. The command line, the Python API, MCP and the jobs all read this.

To add one, write a line in its command's class in requests.py, or in a group in groups.py:

    max_runs: Count = option("Stop after this many runs.")

That is `--max-runs N`, `max_runs=` in Python and MCP, and `request.max_runs` in the job.
"""
