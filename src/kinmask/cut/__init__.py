"""Minimum cuts of pixel grids and sparse graphs, with flow reuse, sweeps and min-marginals."""

from kinmask.cut.solvers import GraphCut, GridCut, graph_cut, grid_cut

__all__ = ["GraphCut", "GridCut", "graph_cut", "grid_cut"]
