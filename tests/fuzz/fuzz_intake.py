"""Fuzz one reader of untrusted files, from the root of the repository:

    uv run --with atheris python -m tests.fuzz.fuzz_intake archive|names|notebook|metadata [SECONDS]

An input that breaks an invariant, takes over 10 s or needs over 1 GB is saved in the temporary folder that is named
at the start. Give that file in place of SECONDS to run it again.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["grader.intake", "grader.platforms", "grader.runtime", "zipfile"]):
    from tests.intake import invariants, samples

WORDS = ["../", "baselines", ".py", ".ipynb", ".zip", "_LATE_", "_40117_", "anon_", "_text.html", "_assignsubmission_"]
WORDS += ["_attempt_2031-03-04-21-07-55", "timestamp.txt", "class GlobalMeanRS", "import ", "Asia/Tokyo", "&a ", "*a"]


def main(reader, length="60"):
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{reader}-"))
    print(f"Findings go to {folder}", file=sys.stderr)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(samples.seeds()[reader]):
        (corpus / str(number)).write_bytes(seed)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    options = ["-max_len=8192", "-timeout=10", "-rss_limit_mb=1024", f"-artifact_prefix={folder}/"]
    options += [f"-dict={folder}/words", f"-max_total_time={length}", str(corpus)] if length.isdigit() else [length]
    atheris.Setup([sys.argv[0], *options], getattr(invariants, reader))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
