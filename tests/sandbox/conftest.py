import sys

collect_ignore = (
    [] if sys.platform == "linux" else ["test_confinement.py", "test_misbehaviour.py", "test_whole_runs.py"]
)
