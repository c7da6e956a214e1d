"""Traces of IR, and diffs between snapshots."""
