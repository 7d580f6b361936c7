"""What carve can be asked to do. The command line, MCP and the Python API all call these.

A job is a coroutine that takes a request and a `Listener`. To interrupt it, cancel it: it then
saves what it has, and returns a result that says so.
"""
