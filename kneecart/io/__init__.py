"""Reading and writing: scans, label maps, meshes, points, tables and model files."""
