"""What elefant-cli itself provides."""

from elefant.core import hookimpl


@hookimpl
def elefant_commands() -> dict[str, tuple[str, str]]:
    return {
        "train": ("elefant.cli.train", "fit a model to a data file, score it and save it"),
        "predict": ("elefant.cli.predict", "write a saved model's predictions as CSV"),
        "transform": ("elefant.cli.transform", "write a saved model's new features as CSV"),
        "evaluate": ("elefant.cli.evaluate", "score a saved model on labelled data"),
        "describe": ("elefant.cli.describe", "show a name's parameters, or a model file"),
        "list": ("elefant.cli.listing", "show the installed models, kernels, solvers and more"),
        "new-plugin": ("elefant.cli.new_plugin", "start a distribution with a kernel of your own"),
    }


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "part": {
            "preparation": "elefant.cli.preparation:Preparation",
            "prepared-model": "elefant.cli.prepared_model:PreparedModel",
        }
    }
