"""Run an assignment's checks on submissions and turn what they saw into marks."""
