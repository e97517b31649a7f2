"""What an exported test runs on. `monitor.export.bundle` copies from here the definitions that a file needs.

It follows `from monitor... import name` into the engine, and copies that too. All of it lands in one namespace, so
every top-level name must be unique.
"""
