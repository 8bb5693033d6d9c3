"""Voxels as the nodes of a graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from aortaflow.core.arrays import Booleans, Floats, Integers

# Some voxels in every frame, as a graph.

IN_SPACE = slice(0, 6)
IN_TIME = slice(6, 8)


class Lattice:
    """Node t · n + v is voxel v of the n set voxels, in frame t. Time runs in a circle."""

    def __init__(self, voxels: Booleans, frames: int) -> None:
        padded = np.pad(voxels, 1)
        places = np.flatnonzero(padded)
        self.count, self.frames = len(places), frames
        own = np.arange(self.count, dtype=np.int32)
        numbers = np.full(padded.size, -1, np.int32)
        numbers[places] = own
        steps = np.outer([padded[0].size, padded.shape[2], 1], [-1, 1]).ravel()
        beside = numbers[places[:, None] + steps]
        self._beside = np.where(beside < 0, own[:, None], beside)

    def neighbours(self, nodes: Integers) -> Integers:
        """[m, 8]: six in space, then two in time. A node stands in for its own missing neighbours."""
        voxels = nodes % self.count
        around = np.empty((len(nodes), 8), np.intp)
        around[:, IN_SPACE] = self._beside.take(voxels, axis=0) + (nodes - voxels)[:, None]
        around[:, IN_TIME] = (nodes[:, None] + [-self.count, self.count]) % (self.count * self.frames)
        return around


# The cheapest way to choose some nodes of a graph, as a minimum cut.

COST_STEPS = 64  # per unit, as the solver wants whole numbers


def min_cut(node_costs: Floats, tails: Integers, heads: Integers, edge_costs: Floats) -> Booleans:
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
