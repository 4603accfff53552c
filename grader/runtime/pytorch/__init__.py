"""Support for PyTorch and skorch. Both are optional, so importing these modules imports neither."""
