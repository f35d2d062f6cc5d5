"""Logic and panel of KneeCartilageSeg."""
