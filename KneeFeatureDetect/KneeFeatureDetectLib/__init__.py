"""Logic and panel of KneeFeatureDetect."""
