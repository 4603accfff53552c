"""The regression check for TAs and CI: evidence that an assignment grades right."""
