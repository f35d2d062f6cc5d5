"""The seven segmentation methods, and the table that lists them.

Each is a package whose module `method` has `train` and `segment`. A method sees only upright right
knees as arrays: the workflows read files, mirror left knees, and carry results back.
"""
