"""The segmentation methods, and the one road that data takes through any of them."""
