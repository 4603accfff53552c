"""Turn what was handed in into submissions. Reads untrusted files and never runs them."""
