"""`pond completions`."""

import click
from click.shell_completion import get_completion_class

from pond_cli.app import App
from pond_cli.options import command


@command(
    examples=[
        "pond completions bash >> ~/.bashrc",
        "pond completions zsh >> ~/.zshrc",
        "pond completions fish > ~/.config/fish/completions/pond.fish",
    ],
    formats=(),
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completions(app: App, shell: str) -> None:
    """Print a script that completes pond's commands and options in SHELL."""
    completion = get_completion_class(shell)
    assert completion is not None
    app.print(completion(click.get_current_context().find_root().command, {}, "pond", "_POND_COMPLETE").source())
