"""What runs beside a student's code: the loader, the probes and the estimator contract.

It holds no secret. The sandbox imports it, and each release carries a copy as `selfcheck`, so it imports only
itself (by relative imports), the standard library and the scientific stack.
"""
