"""Segmentation by non-rigid registration of one labelled knee, the atlas.

This is the baseline of Fripp et al. (2007, section 2.3). It gives whichever structures the atlas
holds, the menisci included.
"""
