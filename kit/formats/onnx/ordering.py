"""Put a model's nodes in the order that ONNX asks for, which some converters do not keep."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import onnx

from kit.core.errors import KitError


def sort_nodes(body: onnx.GraphProto | onnx.FunctionProto) -> None:
    """Move each node after those that it reads from. A sorted graph is left as it is."""
    nodes = list(body.node)
    for node in nodes:
        for graph in _subgraphs(node):
            sort_nodes(graph)
    producers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    needs = [{producers[name] for name in names_read(node) if name in producers} for node in nodes]
    if all(needed < place for place, each in enumerate(needs) for needed in each):
        return

    users = defaultdict(list)
    for place, each in enumerate(needs):
        for needed in each:
            users[needed].append(place)
    ready, order = [place for place, each in enumerate(needs) if not each], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for user in users[done]:
            needs[user].remove(done)
            if not needs[user]:
                heapq.heappush(ready, user)
    if len(order) < len(nodes):
        stuck = next(node for node, each in zip(nodes, needs, strict=True) if each)
        raise KitError(
            f"The ONNX model has a cycle, on which {stuck.op_type} ({stuck.output[0]}) depends. "
            "Export it again."
        )
    del body.node[:]
    body.node.extend(nodes[place] for place in order)


def names_read(node: onnx.NodeProto) -> set[str]:
    """Return a node's inputs, and the outer values that its subgraphs use."""
    names = set(node.input)
    for graph in _subgraphs(node):
        used = {each.name for each in graph.output}.union(*map(names_read, graph.node))
        own = {each.name for each in graph.input} | {each.name for each in graph.initializer}
        names |= used - own - {name for inner in graph.node for name in inner.output}
    return names


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs
