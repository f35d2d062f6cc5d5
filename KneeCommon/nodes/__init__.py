"""MRML nodes to and from the engine's volumes, labels, meshes and tables."""
