"""What the KneeCartilage modules share in Slicer."""
