"""LOGISMOS: layered optimal graph segmentation of multiple objects and surfaces.

Each bone is located and roughly segmented. A column of nodes then runs outwards through every
vertex of that surface, and classifiers give each node a cost. Choosing one node in each column
makes a surface; one minimum cut chooses the cheapest bone and cartilage surfaces of all bones
together, under limits on smoothness, thickness and overlap.

"The paper" in this package is Yin et al. (2010), whose section III applies the method to the knee.
"""
