"""Whole jobs that join the other packages, shared by the command line and the site."""
