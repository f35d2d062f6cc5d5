"""The fusion of the `knn` and `aam` results (Öztürk 2016, section 6.1.4).

k-NN follows the scan closely but grows spurs into tissue that looks like cartilage. The appearance
model has no spurs, but closes real defects. A classifier that sees both decides each voxel near a
plate. The thesis only outlines this step, so its details are ours.
"""
