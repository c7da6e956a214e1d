"""Documented bugs: reading `case.toml`, and measuring it again."""
