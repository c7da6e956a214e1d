"""Searches over passes."""
