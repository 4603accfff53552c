"""Run a whole notebook or script on given data, and find by experiment whether its predictions leak."""
