"""Classifiers and networks. Stored as arrays or ONNX, they run without scikit-learn or PyTorch."""
