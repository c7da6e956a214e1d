"""Searches over smaller programs and fewer options."""
