"""`python -m kinmask`."""

from kinmask.cli import main

main()
