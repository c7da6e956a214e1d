"""Parse Python from any thread. Before 3.11.8, `ast.parse` fails if two threads are in it."""

import ast
import threading

_parsing = threading.RLock()


def parse_module(text: str | bytes) -> ast.Module:
    with _parsing:
        return ast.parse(text)


def parse_expression(text: str) -> ast.expr:
    with _parsing:
        return ast.parse(text, mode="eval").body
