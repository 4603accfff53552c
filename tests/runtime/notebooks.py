"""Build notebooks as students leave them."""

import ast
import json

_OPENING = [
    "!pip install -q scikit-surprise seaborn\n%matplotlib inline\n%load_ext autoreload",
    "from google.colab import drive\ndrive.mount('/content/drive')\n%cd /content/drive/MyDrive/hw",
    "import time, seaborn as sns, matplotlib.pyplot as plt\nimport numpy as np, pandas as pd\nsns.set_theme()",
    "%%bash\nfor f in *.csv; do wc -l $f; done",
    "table = pd.read_csv('data/train.csv')\nextra = pd.read_csv('my ratings.csv')\ntable.head()",
    "X, y = table.to_numpy()[:, :-1], table.to_numpy()[:, -1]\nname = input('Your name? ')",
]
_EXPERIMENT = """
for i, alpha in enumerate(np.logspace(-3, 3, 50)):
    np.random.seed(i)
    model = {name}()
    model.fit(X, y)
    time.sleep(600)
    rmse = np.sqrt(np.mean((model.predict(X) - y) ** 2))
    print('%s: %.3f'
          % (alpha, rmse))
plt.show()"""
_CLOSING = [
    "what does this do??? (ask on Monday",
    "np.mean?",
    "from google.colab import files\nfiles.download('a.csv')",
]


def notebook(*cells, kernel="python3"):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": []} for cell in cells]
    prose = {"cell_type": "markdown", "source": "# Homework\nclass Model: is below"}
    return json.dumps({"cells": [prose, *code], "metadata": {"kernelspec": {"name": kernel}}, "nbformat": 4}).encode()


def cluttered(source):
    """A module as a notebook: a cell for each definition, among shell lines, scratch and ten-minute experiments."""
    lines, cells, start = source.split("\n"), [], 0
    for node in ast.parse(source).body:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
            text = "\n".join(lines[start : node.end_lineno])
            cells.append(f"%%time\n{text}\n{_EXPERIMENT.format(name=node.name)}")
            start = node.end_lineno
    return notebook(*_OPENING, *cells, "\n".join(lines[start:]), *_CLOSING, kernel="conda-env-ml-py")
