"""The ``gmm-torch`` command: one module and one configuration file for each verb."""

from gmm_torch.cli.entry import main

__all__ = ["main"]
