"""Region growing driven by k-nearest-neighbour voxel classification.

Each cartilage plate has a classifier that compares a voxel's features with those of stored training
voxels. Classifying a whole scan would be slow, so a plate is grown from seeds and only the voxels
in and next to it are classified.

"The thesis" in this package is C. N. Öztürk's (2016), and the method is its chapter 4.
"""
