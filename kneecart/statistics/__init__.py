"""Statistics of groups of knees. It works on arrays, and knows nothing of files or regions."""
