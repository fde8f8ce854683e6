"""Object proposals by Shape Sharing (Kim and Grauman, 2012)."""

from kinmask.proposals.results import Exemplar, Proposal, Proposals

__all__ = ["Exemplar", "Proposal", "Proposals"]
