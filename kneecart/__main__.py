"""`python -m kneecart`, for where the command is not on the path."""

from kneecart.cli.main import main

main(prog_name="kneecart")
