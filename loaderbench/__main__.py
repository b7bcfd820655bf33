"""`python -m loaderbench`."""

from loaderbench.cli.main import main

main()
