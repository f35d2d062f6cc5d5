"""`kneecart.measure`: from labels to tables, meshes and a report."""
