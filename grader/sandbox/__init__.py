"""The trust boundary. `inside` is the untrusted side; the other modules watch it from outside."""
