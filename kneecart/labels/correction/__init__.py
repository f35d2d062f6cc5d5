"""Correct a label map by points that a reader has placed, whoever drew it.

Start reading at `correcting.py`. It needs only the labels and the scan, and no model.
"""
