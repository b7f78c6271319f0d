"""The experiment of the chapter on TRUCE."""
