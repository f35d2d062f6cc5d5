"""Region growing driven by k-NN voxel classification (Öztürk 2016, chapter 4)."""
