"""Cartilage segmentation from the bone-cartilage interface (Fripp et al. 2007, section 2.2).

Active shape models find the bones. On each bone, the interface is the region that carries
cartilage. Over each of its vertices the cartilage's outer edge is then sought along the normal,
guided by a model of how thickness varies between people.
"""
