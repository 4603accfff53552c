"""The kinds of thing that can be marked. Each has one file here, and one line in the table below."""

from grader.checks.context import CheckContext
from grader.course.config import config_error
from grader.tasks import (
    classifier,
    clusterer,
    density,
    estimator,
    function,
    notebook_test,
    outlier,
    prediction_file,
    predictions,
    recommender,
    regressor,
    torch_module,
    transformer,
    variable,
)
from grader.tasks.task import Task

# By the name that `kind` under [subjects.NAME] takes. Without `kind`, the first that recognises the reference is used.
TASKS: dict[str, type[Task]] = {
    "function": function.FunctionTask,
    "torch_module": torch_module.TorchModuleTask,
    "recommender": recommender.RecommenderTask,
    "regressor": regressor.RegressorTask,
    "classifier": classifier.ClassifierTask,
    "clusterer": clusterer.ClustererTask,
    "density": density.DensityTask,
    "outlier": outlier.OutlierTask,
    "transformer": transformer.TransformerTask,
    "estimator": estimator.EstimatorTask,
    "variable": variable.VariableTask,
    "predictions": predictions.PredictionsTask,
    "out_of_fold": predictions.OutOfFoldTask,
    "file": prediction_file.PredictionFileTask,
    "test_cell": notebook_test.NotebookTestTask,
}


def make_task(context: CheckContext, name: str) -> Task:
    assignment = context.assignment
    path, kind = assignment.config_path, assignment.config.subjects[name].kind
    if kind and kind not in TASKS:
        raise config_error(path, f"subjects.{name}.kind", f"unknown value {kind!r}", f"Use one of: {', '.join(TASKS)}.")
    if kind:
        return TASKS[kind](context, name)
    if not callable(getattr(context.reference.module, name, None)):
        cause = f"{assignment.reference_path} does not define {name} as a class or function"
        remedy = 'Check the spelling. A result needs a `kind`, such as "variable".'
        raise config_error(path, f"subjects.{name}", cause, remedy)
    tasks = (task_class(context, name) for task_class in TASKS.values())
    return next(task for task in tasks if task.recognises_reference())
