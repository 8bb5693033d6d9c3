"""The cheapest way to choose some nodes of a graph, as a minimum cut."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from AortaFlowSegLib.arrays import Booleans, Floats, Integers

COST_STEPS = 64  # per unit, as the solver wants whole numbers


def cheapest_choice(node_costs: Floats, tails: Integers, heads: Integers, edge_costs: Floats) -> Booleans:
    """The smallest set that minimises its nodes' costs plus those of the edges that lead out of it.

    Nodes may cost less than nothing; edges may not.
    """
    count = len(node_costs)
    nodes, source, sink = np.arange(count), count, count + 1
    gains = node_costs < 0
    rows = np.concatenate([tails, np.where(gains, source, nodes)])
    columns = np.concatenate([heads, np.where(gains, nodes, sink)])
    capacities = np.rint(COST_STEPS * np.concatenate([edge_costs, np.abs(node_costs)])).astype(np.int32)
    graph = sparse.csr_array((capacities, (rows, columns)), shape=(count + 2, count + 2))
    residual = graph - csgraph.maximum_flow(graph, source, sink).flow
    chosen = np.zeros(count + 2, bool)
    chosen[csgraph.breadth_first_order(residual > 0, source, return_predecessors=False)] = True
    return chosen[:count]


def connected_pieces(count: int, tails: Integers, heads: Integers) -> Integers:
    """A label per node."""
    graph = sparse.csr_array((np.ones(len(tails), bool), (tails, heads)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]
