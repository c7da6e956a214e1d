"""Searches over releases."""
