"""`appliance completion`: prints a shell completion script."""

import click
from click.shell_completion import get_completion_class


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a script that makes a shell complete commands and options.

    \b
    bash, in ~/.bashrc:    eval "$(appliance completion bash)"
    zsh, after compinit:   eval "$(appliance completion zsh)"
    fish, in config.fish:  appliance completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(completion(context.find_root().command, {}, "appliance", "_APPLIANCE_COMPLETE").source())
