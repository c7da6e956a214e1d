"""Deciding whether a program's outputs are right."""
