"""The untrusted side: the warm parent and the processes it forks. Imports nothing that knows a secret."""
