"""The ``gmm-torch`` command."""
