"""The untrusted side: the fork server and the processes it forks. Imports nothing that knows a secret."""
