"""The canonical model: what every client's records become."""
