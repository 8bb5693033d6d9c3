"""Voxels as the nodes of a graph: their neighbours, cheapest paths and minimum cuts."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from aortaflow.core.arrays import Booleans, Floats, Integers

# Steps in (k, j, i) to the voxels that share a face, and to all that touch.
FACES = np.kron(np.eye(3, dtype=int), [[-1], [1]])
TOUCHING = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
# The columns of `Lattice.neighbours`.
IN_SPACE = slice(0, 6)
IN_TIME = slice(6, 8)
COST_STEPS = 64  # per unit of a cut's cost, as the solver wants whole numbers


def neighbour_rows(index: Integers, shape: tuple[int, ...], steps: Integers) -> Integers:
    """[n, step]: the row in `index` [n, (k, j, i)] of the voxel that each step leads to, or −1."""
    margin = np.abs(steps).max(axis=0)
    number = np.full(np.add(shape, 2 * margin), -1, np.int32)
    places = np.ravel_multi_index(tuple((index + margin).T), number.shape)
    number.flat[places] = np.arange(len(index))
    return number.ravel()[places[:, None] + steps @ np.array(number.strides) // number.itemsize]


def cheapest_paths(
    graph: sparse.csr_array, start: int, *, directed: bool = True, limit: float = np.inf
) -> tuple[Floats, Integers]:
    """Per node, the least cost from the start, and its parent on that path: itself if it has none."""
    cost, previous = csgraph.dijkstra(graph, directed, start, return_predecessors=True, limit=limit)
    return cost, np.where(previous < 0, np.arange(len(previous)), previous)


def path_to(node: int, parent: Integers) -> list[int]:
    path = [node]
    while parent[path[-1]] != path[-1]:
        path.append(int(parent[path[-1]]))
    return path[::-1]


def path_sums(values: Floats, parent: Integers) -> Floats:
    """Per node, the sum along its path, of values that are 0 at the start. Each round doubles the reach."""
    while not np.array_equal(parent, ancestor := parent[parent]):
        values, parent = values + values[parent], ancestor
    return values + values[parent]


class Lattice:
    """Node t · n + v is voxel v of the n set voxels, in frame t. Time runs in a circle."""

    def __init__(self, voxels: Booleans, frames: int) -> None:
        beside = neighbour_rows(np.argwhere(voxels), voxels.shape, FACES)
        self.count, self.frames = len(beside), frames
        self._beside = np.where(beside < 0, np.arange(self.count, dtype=np.int32)[:, None], beside)

    def neighbours(self, nodes: Integers) -> Integers:
        """[m, 8]: six in space, then two in time. A node stands in for its own missing neighbours."""
        voxels = nodes % self.count
        around = np.empty((len(nodes), 8), np.intp)
        around[:, IN_SPACE] = self._beside.take(voxels, axis=0) + (nodes - voxels)[:, None]
        around[:, IN_TIME] = (nodes[:, None] + [-self.count, self.count]) % (self.count * self.frames)
        return around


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
